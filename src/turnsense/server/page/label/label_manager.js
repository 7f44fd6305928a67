// Renames, merges or deletes a label throughout the label file.

import { formatCount, createElement, promptForm, renderTextField } from "../shared/dom.js";
import { pickOption } from "../shared/picker.js";

const TYPE_CAPTIONS = { intent: "intent", slot: "slot", concept: "finding" };

/** `counts` is the overview's `names.counts`. Resolves to the body of a rename request, or to null. */
export async function promptForRename(counts) {
  const options = counts.map((label) => ({
    title: String(label.name),
    hint: `${label.field ?? TYPE_CAPTIONS[label.type]} · ${formatCount(label.count, "use")}`,
    value: label,
  }));
  const quote = options.length ? "Choose a label to rename, merge or delete." : "No labels are saved yet.";
  const label = (await pickOption({ title: "Labels", quote, options }))?.value;
  if (!label) return null;
  const { type, field, name, count } = label;
  const otherNames = counts
    .filter((other) => other !== label && other.type === type && other.field === field)
    .map((other) => String(other.name));
  const nameField = renderTextField("New name", otherNames, { value: String(name), maxlength: 200 });
  const help = createElement("p.muted", {}, "An existing name merges the two labels. An empty name deletes this one.");
  const submission = promptForm(`Rename ${name}`, "Apply", nameField, help);
  nameField.control.select();
  if (!(await submission)) return null;
  const newName = nameField.control.value.trim() || null;
  if (newName === String(name)) return null;
  if (newName === null || otherNames.includes(newName)) {
    const [title, caption] =
      newName === null ? [`Delete ${name}?`, "Delete"] : [`Merge ${name} into ${newName}?`, "Merge"];
    if (
      !(await promptForm(
        title,
        caption,
        createElement("p", {}, `This changes ${formatCount(count, "label")}, and cannot be undone.`),
      ))
    )
      return null;
  }
  return { type, field, old: name, new: newName };
}
