// Keyboard shortcuts and local times. Every page also works without this file.

const saveButton = document.querySelector('button[data-key="Enter"]');

function press(control) {
  if (control.matches("a, button, [type=radio]")) control.click();
  else control.focus();
}

document.addEventListener("keydown", (event) => {
  const focused = event.target;
  // A held key must not judge records that nobody has seen.
  if (event.repeat && !focused.matches("input:not([type=radio]), select, textarea")) {
    if (event.key === "Enter") event.preventDefault();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape") return focused.blur();
  if (event.key === "Enter" && saveButton && !event.shiftKey && focused.matches("select, textarea")) {
    event.preventDefault();
    return saveButton.click();
  }
  const typing = focused.matches("input:not([type=radio]), select, textarea");
  const hasOwnMeaning =
    (event.key === "Enter" && focused.matches("a, button")) ||
    (["ArrowUp", "ArrowDown"].includes(event.key) && focused.matches("[type=radio]"));
  if (typing || hasOwnMeaning) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
  if (control) {
    event.preventDefault();
    press(control);
  }
});

for (const select of document.querySelectorAll("[data-submits]")) {
  select.addEventListener("change", () => select.form.submit());
}

document.querySelector("[data-suggests]")?.addEventListener("click", ({ currentTarget: button }) => {
  button.form.elements.verdict.value = "confirmed";
  button.form.elements.true_category.value = button.dataset.suggests;
  saveButton.focus();
});

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
