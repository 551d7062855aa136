// Each form names what it does in `data-does`.

import { predict, tag } from "./answers.js";
import { call } from "./api.js";
import { onSubmit, values } from "./forms.js";
import { follow, train } from "./training.js";
import { importModel, upload } from "./uploads.js";

/** One request. A `{key}` in its URL takes a control's value, and one in `then` the reply's. */
function request(form) {
  const { method, url, then, confirm: question } = form.dataset;
  onSubmit(form, async () => {
    if (question && !confirm(question)) return;
    const body = values(form);
    const path = url.replace(/{(\w+)}/, (_, key) => {
      const value = body[key];
      delete body[key];
      return encodeURIComponent(value ?? " ");
    });
    const reply = await call(method, path, method === "DELETE" ? undefined : body);
    if (then) location.assign(then.replace(/{(\w+)}/, (_, key) => reply[key]));
    else location.reload();
  });
}

const behaviours = { call: request, upload, import: importModel, train, follow, predict, tag };
for (const form of document.querySelectorAll("form[data-does]")) behaviours[form.dataset.does](form);
