const hasFiles = (event) => event.dataTransfer.types.includes("Files");

function unmark() {
  for (const zone of document.querySelectorAll(".dropping")) zone.classList.remove("dropping");
}

/** Take files dropped on a zone. The innermost zone gets them. */
export function onDrop(zone, handler) {
  zone.addEventListener("dragleave", unmark);
  for (const type of ["dragover", "drop"]) {
    zone.addEventListener(type, (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      event.stopPropagation();
      unmark();
      if (type === "drop") handler([...event.dataTransfer.files]);
      else zone.classList.add("dropping");
    });
  }
}
