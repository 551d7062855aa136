// Starting a training, and following any job.

import { call } from "./api.js";
import { complain, onSubmit, values } from "./forms.js";
import { number } from "./show.js";

export function train(form) {
  const { dataset, kind } = form.dataset;
  const target = form.querySelector("#target");
  const radios = [...form.querySelectorAll("[name=type]")];
  const panels = [...form.querySelectorAll("[data-method]")];
  const chosen = () => radios.find((radio) => radio.checked);

  function showPanel() {
    for (const panel of panels) panel.hidden = panel.dataset.method !== chosen().value;
  }

  /** Offer only the methods that the service says can learn this target. */
  async function offerSuitable() {
    const asked = target.value;
    if (!asked) return;
    const column = JSON.parse(asked);
    const query = new URLSearchParams({ dataset, ...(column !== null && { target: column }) });
    const { items } = await call("GET", `/v1/algorithms?${query}`);
    if (target.value !== asked || !items.length) return;
    const suitable = new Set(items.map((method) => method.type));
    if (column !== null || kind === "sequences") suitable.add("auto");
    for (const radio of radios) radio.disabled = !suitable.has(radio.value);
    // Auto comes first. Where it cannot be used, the last method is the most general.
    const fallback = suitable.has("auto") ? radios[0] : radios.findLast((radio) => !radio.disabled);
    if (chosen().disabled) fallback.checked = true;
    showPanel();
  }

  showPanel();
  for (const radio of radios) radio.addEventListener("change", showPanel);
  target.addEventListener("change", () => {
    complain(form);
    offerSuitable().catch((error) => complain(form, error.message));
  });
  onSubmit(form, async () => {
    const algorithm = { type: chosen().value, ...values(panels.find((panel) => !panel.hidden)) };
    const spec = { dataset, algorithm, ...values(...form.querySelectorAll("[data-spec]")) };
    // A quick fit goes straight to its model.
    const job = await call("POST", "/v1/train?wait=0.5", spec);
    location.assign(job.model ? `/console/models/${job.model}` : `/console/jobs/${job.id}`);
  });
}

export function follow(form) {
  const { url } = form.dataset;
  const events = new EventSource(`${url}/events`);
  events.onerror = () => complain(form, "The connection to the service was lost. The job goes on.");
  events.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    const objective = job.objective === null ? "" : `objective ${number(job.objective)} · `;
    complain(form);
    form.querySelector("progress").value = job.progress;
    form.querySelector(".stage").textContent = job.stage ?? job.status;
    form.querySelector(".reading").textContent = `${objective}${Math.floor(100 * job.progress)}%`;
    const status = document.querySelector("h1 .chip");
    status.className = `chip ${job.status}`;
    status.textContent = job.status;
    if (!job.finished_at) return;
    events.close();
    if (job.model) location.replace(`/console/models/${job.model}`);
    else location.reload();
  };
  addEventListener("beforeunload", () => events.close());
  onSubmit(form, () => call("POST", `${url}/cancel`));
}
