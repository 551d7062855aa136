// What all forms share: reading their controls, and showing that they are busy or were refused.

function read(control) {
  if (control.dataset.reads === "text") return control.value;
  try {
    return JSON.parse(control.value);
  } catch {
    return control.value; // A word such as auto; if it is a mistake, the service says so.
  }
}

/** The controls within some elements, by their keys. Ticked boxes gather in an array. */
export function values(...scopes) {
  const found = new Map();
  for (const control of scopes.flatMap((scope) => [...scope.querySelectorAll("[data-key]")])) {
    const { key } = control.dataset;
    if (control.type === "checkbox") {
      if (control.checked) found.set(key, [...(found.get(key) ?? []), read(control)]);
    } else if (control.value.trim()) {
      found.set(key, read(control));
    } else if ("nullable" in control.dataset) {
      found.set(key, null);
    }
  }
  return Object.fromEntries(found);
}

/** Show a message in the form's place for problems; with none, clear it. */
export function complain(form, message = "") {
  const place = form.querySelector(".problem");
  place.textContent = message;
  place.hidden = !message;
}

export function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    complain(form);
    try {
      await action();
    } catch (error) {
      complain(form, error.message);
    } finally {
      form.ariaBusy = null;
    }
  });
}
