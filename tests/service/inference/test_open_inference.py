import numpy as np
import pytest
import tritonclient.http as triton

from tests.support.api import ok, orchard, predict, train, upload

pytestmark = pytest.mark.sqlite_only
LOGISTIC = "logistic_regression"


@pytest.fixture(scope="module")
def models(client):
    dataset = upload(client, orchard())
    return {
        "numbers": train(client, dataset, LOGISTIC, target="fruit", features=["width", "height"]),
        "mixed": train(client, dataset, LOGISTIC, target="ripe", features=["height", "wood"]),
    }


@pytest.fixture
def server(service):
    with triton.InferenceServerClient(service.url.removeprefix("http://")) as connection:
        yield connection


def tensor(name, array, datatype, **options):
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(
        array, **options
    )


def test_tritonclient_sees_health_and_metadata(server, models):
    name = models["mixed"]["name"]
    assert server.is_server_live()
    assert server.is_server_ready()
    assert server.is_model_ready(name, "1")
    assert not server.is_model_ready(name, "2")
    assert "binary_tensor_data" in server.get_server_metadata()["extensions"]
    metadata = server.get_model_metadata(name)
    assert metadata["versions"] == ["1"]
    assert [(i["name"], i["datatype"]) for i in metadata["inputs"]] == [
        ("height", "FP64"),
        ("wood", "BYTES"),
    ]
    assert [(o["datatype"], o["shape"]) for o in metadata["outputs"]] == [
        ("BOOL", [-1]),
        ("FP64", [-1, 2]),
    ]


@pytest.mark.parametrize(
    ("dtype", "datatype", "binary"),
    [(np.float64, "FP64", True), (np.float32, "FP32", True), (np.float64, "FP64", False)],
)
def test_tritonclient_sends_a_matrix_with_nan(client, server, models, dtype, datatype, binary):
    matrix = np.array([[6.1, 8.3], [8.7, np.nan]], dtype)
    inputs = [tensor("input", matrix, datatype, binary_data=binary)]
    result = server.infer(models["numbers"]["name"], inputs, request_id="r1")
    expected = predict(client, models["numbers"], [[6.1, 8.3], [8.7, None]])
    assert result.as_numpy("predictions").tolist() == [b"pear", b"apple"]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert result.get_response()["id"] == "r1"


@pytest.mark.parametrize(("dtype", "datatype"), [(np.float64, "FP64"), (np.uint8, "UINT8")])
def test_a_complete_matrix_is_answered_as_its_rows_are(client, server, models, dtype, datatype):
    rows = [[6, 8], [9, 7]]
    result = server.infer(models["numbers"]["name"], [tensor("x", np.array(rows, dtype), datatype)])
    expected = predict(client, models["numbers"], rows)["probabilities"]
    assert result.as_numpy("probabilities").tolist() == expected


def test_tritonclient_sends_a_tensor_for_each_column(client, server, models):
    inputs = [
        tensor("wood", np.array([["oak"], ["éa"]], object), "BYTES"),
        tensor("height", np.array([[7], [9]], np.int32), "INT32"),
    ]
    wanted = [triton.InferRequestedOutput("probabilities", binary_data=False)]
    result = server.infer(models["mixed"]["name"], inputs, model_version="1", outputs=wanted)
    expected = predict(client, models["mixed"], [[7, "oak"], [9, "éa"]])
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert result.as_numpy("predictions") is None
    assert "éa" in result.get_response()["parameters"]["warnings"]


def test_tritonclient_reads_an_error(server, models):
    with pytest.raises(triton.InferenceServerException, match="has 3 values"):
        server.infer(models["numbers"]["name"], [tensor("x", np.ones((1, 3)), "FP64")])


def test_a_tagger_takes_the_tokens_of_one_sequence(client, server):
    tagger = train(client, upload(client, "dogs\tN\nbark\tV\n", format="conll"), "hmm")
    result = server.infer(
        tagger["name"], [tensor("token", np.array(["dogs", "bark"], object), "BYTES")]
    )
    assert result.as_numpy("predictions").tolist() == [b"N", b"V"]


def infer(client, model, *inputs, **request):
    return client.post(f"/v2/models/{model['name']}/infer", json={"inputs": inputs, **request})


def test_mlservers_pandas_codec_gets_only_predictions(client, models):
    height = {"name": "height", "shape": [2, 1], "datatype": "FP64", "data": [7.5, None]}
    wood = {"name": "wood", "shape": [2, 1], "datatype": "BYTES", "data": ['"oak"', "null"]}
    wood["parameters"] = {"content_type": "pd_json"}
    framed = {"parameters": {"content_type": "pd"}}
    expected = predict(client, models["mixed"], [[7.5, "oak"], [None, None]])
    [output] = ok(infer(client, models["mixed"], height, wood, **framed))["outputs"]
    assert (output["name"], output["data"]) == ("predictions", expected["predictions"])
    asked = ok(
        infer(client, models["mixed"], height, wood, outputs=[{"name": "probabilities"}], **framed)
    )
    assert asked["outputs"][0]["data"] == np.ravel(expected["probabilities"]).tolist()


@pytest.mark.parametrize("data", [[6, 8, 9, 8], [[6, 8], [9, 8]]])
def test_mlservers_numpy_codec_gets_every_output_for_flat_or_nested_data(client, models, data):
    matrix = {"name": "input-0", "shape": [2, 2], "datatype": "INT64", "data": data}
    reply = ok(infer(client, models["numbers"], matrix, parameters={"content_type": "np"}))
    assert [(o["name"], o["shape"]) for o in reply["outputs"]] == [
        ("predictions", [2]),
        ("probabilities", [2, 2]),
    ]
    assert reply["outputs"][0]["data"] == ["pear", "apple"]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"shape": [1, 10**15]}, 422, "but 2 elements"),
        ({"shape": [10**15, 2]}, 413, "over the limit"),
        ({"data": [[1], [2]]}, 422, "does not match its shape"),
        ({"data": None, "parameters": {"binary_data_size": 16}}, 422, "0 bytes left"),
        ({"shape": [], "data": [1]}, 422, "lacks the features"),
        ({"shape": [3, 0], "data": []}, 422, "has no columns"),
        ({"datatype": "FP128"}, 422, "datatype"),
    ],
)
def test_a_tensor_that_contradicts_itself_is_refused(client, models, change, status, cause):
    matrix = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [1, 2]} | change
    reply = infer(client, models["numbers"], matrix)
    assert reply.status_code == status
    assert cause in reply.json()["error"]
