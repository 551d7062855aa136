"""The console and the explorer, used as a person would use them, in Chromium."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.shared_data import data_file, unavailable
from tests.support.api import fresh_name, ok, orchard, predict, train, upload

pytestmark = pytest.mark.sqlite_only

TRIPS = Path(__file__).parents[3] / "service/cli/samples/trips.conll"
MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose_file(page, name, text):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": text.encode()}
    field = page.get_by_label("Drop a file here")
    field.wait_for(state="attached")
    page.wait_for_load_state()  # the field is there before the script that listens to it
    field.set_input_files(file)


def train_with(page, method, target=None):
    if target:
        page.get_by_label("Column to predict").select_option(label=target)
    page.get_by_label("Model name").fill(name := fresh_name())
    page.locator(".pills").get_by_text(method).click()
    press(page, "Train")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@1")
    return name


def run_curl(page, **environment):
    if not shutil.which("curl"):
        unavailable("The copied command is not run: curl is not installed")
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    environment["PATH"] = os.environ["PATH"]
    return json.loads(subprocess.check_output(["sh", "-c", command], env=environment))


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_titanic_goes_from_a_file_to_an_explained_prediction(visit, service):
    page = visit(service)
    page.get_by_label("Drop a file here").set_input_files(data_file("tables/titanic.csv"))
    profile = page.get_by_role("region", name="Columns")
    expect(profile.get_by_role("row", name=re.compile("^Age"))).to_contain_text("19.9%")
    expect(page.get_by_role("radio", name="Auto")).to_be_checked()
    assert fits_a_phone(page)

    page.get_by_label("Column to predict").select_option(label="None: find clusters")
    expect(page.get_by_role("radio", name="Gaussian mixture")).to_be_checked()
    page.get_by_label("Column to predict").select_option(label="Survived")
    expect(page.get_by_role("radio", name="Gaussian mixture")).to_be_disabled()
    page.locator(".pills").get_by_text("Logistic regression").click()
    parameters = page.locator("[data-method=logistic_regression]")
    parameters.get_by_text("Parameters").click()
    parameters.get_by_label("C", exact=True).fill("0.5")
    name = train_with(page, "Logistic regression")

    model = ok(service.client.get(f"/v1/models/{name}"))
    assert model["algorithm"]["C"] == 0.5
    for part in ("validation", "baseline"):
        expect(page.locator(".tiles")).to_contain_text(f"{model['metrics'][part]['accuracy']:.3f}")

    typed = {"Sex": "female", "Pclass": 1, "Name": "O'Brien, Mrs. Ann", "Age": None}
    for feature, value in typed.items():
        page.get_by_label(feature, exact=True).fill(str(value or ""))
    page.keyboard.press("Enter")
    first = ok(service.client.get(f"/v1/datasets/{model['dataset']}/rows"))["rows"][0]
    expected = predict(service.client, model, [first | typed], explain=True)
    expect(page.locator(".verdict")).to_have_text("1")
    expect(page.locator(".answer")).to_contain_text(f"{expected['probabilities'][0][1]:.1%}")
    expect(page.locator(".answer").get_by_title("Sex")).to_be_visible()
    assert run_curl(page) == expected
    assert fits_a_phone(page)


def test_a_dropped_conll_file_becomes_a_tagger_that_highlights_entities(visit, service):
    page = visit(service)
    drop = """text => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "trips.conll"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, TRIPS.read_text())
    name = train_with(page, "Conditional random field")
    text = "🙂 I need a train from Ghent to San Sebastian on Friday."
    page.get_by_label("Sentence").fill(text)
    press(page, "Tag")
    reply = ok(service.client.post(f"/v1/models/{name}/tag-sequence", json={"texts": [text]}))
    spans = reply["sequences"][0]["spans"]
    assert "San Sebastian" in [span["text"] for span in spans]
    expect(page.locator("mark")).to_have_text([span["text"] + span["label"] for span in spans])
    page.locator("mark small").evaluate_all("labels => labels.forEach(label => label.remove())")
    assert page.locator(".sentence").text_content() == text
    assert fits_a_phone(page)


def test_markup_in_names_labels_and_tokens_stays_text(visit, service):
    page = visit(service)
    rows = "".join(f"{k % 2 * 10 + k % 3},<b>{k % 2}</b>\n" for k in range(40))
    choose_file(page, "<i>.csv", f'{MARKUP},"\'><b>kind"\n{rows}')
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    train_with(page, "Decision tree", target="'><b>kind")
    page.get_by_label(MARKUP).fill("11")
    press(page, "Predict")
    expect(page.locator(".verdict")).to_have_text("<b>1</b>")
    expect(page.locator(".answer table")).to_contain_text(MARKUP)
    expect(page.locator(".tree")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)

    sequences = [{"token": ["see", MARKUP], "tag": ["O", "B-<u>"]}] * 10
    dataset = upload(service.client, json.dumps({"sequences": sequences}), format="json")
    page = visit(service, f"/console/models/{train(service.client, dataset, 'crf')['id']}")
    page.get_by_label("Sentence").fill(f"see {MARKUP}")
    press(page, "Tag")
    expect(page.locator(".sentence")).to_contain_text("img")
    expect(page.locator("mark small").first).to_have_text("<u>")
    expect(page.locator("#learned")).to_contain_text("<img")
    expect(page.locator("main img, main u")).to_have_count(0)


def test_refusals_appear_in_words_in_their_form_and_can_be_mended(visit, service):
    page = visit(service, refusals=[422])
    table = orchard().select("width", "fruit").write_csv().replace("pear", "poiré")
    file = {"name": "fruit.csv", "mimeType": "text/csv", "buffer": table.encode("cp1252")}
    field = page.get_by_label("Drop a file here")
    field.wait_for(state="attached")
    page.wait_for_load_state()  # the field is there before the script that listens to it
    field.set_input_files(file)
    expect(page.locator(".upload").get_by_role("alert")).to_contain_text("encoding")
    page.get_by_text("Reading options").click()
    page.get_by_label("encoding").fill("cp1252")
    press(page, "Upload with these options")

    page.get_by_label("Column to predict").select_option(label="fruit")
    page.get_by_label("Model name").fill("two words")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("use letters, digits")
    train_with(page, "Logistic regression")

    page.get_by_label("width").fill("wide")
    press(page, "Predict")
    expect(page.locator("#try").get_by_role("alert")).to_contain_text("'width'")


def test_a_running_job_shows_its_progress_and_can_be_cancelled(visit, service):
    slow = {"type": "gbdt", "n_estimators": 5_000_000, "early_stopping": False, "max_depth": 1}
    spec = {"dataset": upload(service.client, orchard()), "target": "price", "algorithm": slow}
    job = ok(service.client.post("/v1/train", json=spec))
    page = visit(service, f"/console/jobs/{job['id']}")
    expect(page.locator(".stage")).to_have_text("validating")
    expect(page.locator(".reading")).to_contain_text("%")
    press(page, "Cancel")
    expect(page.get_by_text("The job was cancelled")).to_be_visible()
    assert ok(service.client.get(f"/v1/jobs/{job['id']}"))["status"] == "cancelled"


def test_a_model_can_be_moved_promoted_run_and_deleted(visit, service, tmp_path):
    client = service.client
    dataset = upload(client, orchard())
    model = train(client, dataset, "logistic_regression", target="fruit", features=["width"])
    name = model["name"]
    page = visit(service, f"/console/models/{name}", refusals=[409])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(file := tmp_path / "model.safetensors")
    page.get_by_role("link", name="Models").click()
    page.get_by_label("A file downloaded").set_input_files(file)
    page.get_by_label("Name").fill(name)
    press(page, "Import")

    press(page, "Promote")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@2 production")
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("the alias 'production' points to it")
    press(page, "Remove the alias production")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@2")
    press(page, "Delete")
    page.get_by_role("link", name=f"{name}@1").click()
    assert client.get(f"/v1/models/{name}@2").status_code == 404

    page.locator("#evaluate").select_option(dataset)
    press(page, "Evaluate")
    expect(page.get_by_role("heading", name="Evaluation succeeded")).to_be_visible()
    expect(page.get_by_text("Confusion matrix")).to_be_visible()
    page.get_by_role("link", name=f"{name}@1").click()
    page.locator("#batch-predict").select_option(dataset)
    press(page, "Run the batch")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the predictions").click()
    assert download.value.path().read_text().count("\n") == 1 + len(orchard())


def test_with_a_key_the_console_opens_after_signing_in(visit, start_service):
    service = start_service(api_key=(key := "a key; 100%"), predict_key="predicts only")
    page = visit(service, refusals=[401])
    page.get_by_label("API key").fill("predicts only")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not this service's API key")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")

    choose_file(page, "fruit.csv", orchard().select("width", "fruit").write_csv())
    train_with(page, "Logistic regression", target="fruit")
    press(page, "Predict")
    assert run_curl(page, TENFOLD_API_KEY=key)["classes"] == ["apple", "pear"]
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    page.goto(f"{service.url}/console/models")
    expect(page).to_have_url(f"{service.url}/console/login")


def test_the_explorers_own_examples_upload_train_and_predict(visit, service):
    page = visit(service, "/docs")

    def try_out(operation):
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        with page.expect_response(lambda reply: reply.request.method == "POST") as answered:
            block.get_by_role("button", name="Execute").click()
        assert answered.value.ok, answered.value.text()
        shown = block.locator(".live-responses-table tbody .response-col_status")
        expect(shown).to_have_text(str(answered.value.status))
        return answered.value.json()

    assert try_out("upload_dataset")["n_rows"] == 20
    job = try_out("train")
    assert ok(service.client.get(f"/v1/jobs/{job['id']}?wait=300"))["status"] == "succeeded"
    assert try_out("predict")["predictions"] == ["apple"]
