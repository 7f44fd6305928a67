// One discovered group, with its name, its members, and the controls that edit it.

import { formatCount, formatNumber, createElement } from "../shared/dom.js";

/** `actions` has `mergeGroup(group)`, `moveMembers(group, members)`, `removeGroup(group)` and `saveGroups()`. */
export function renderGroupCard(group, actions) {
  const selectedMembers = new Set();
  const oninput = ({ target }) => {
    group.name = target.value;
    actions.saveGroups();
  };
  const nameInput = createElement("input.field.group-name", {
    "aria-label": "Group name",
    value: group.name,
    maxlength: 200,
    dir: "auto",
    oninput,
  });
  const splitButton = createElement(
    "button.button",
    { disabled: true, onclick: () => actions.moveMembers(group, selectedMembers) },
    "Move selected",
  );
  const rows = group.members.map((member) => {
    const onchange = ({ target }) => {
      if (target.checked) selectedMembers.add(member);
      else selectedMembers.delete(member);
      splitButton.disabled = !selectedMembers.size;
    };
    return createElement(
      "label.row.member",
      {},
      createElement("input", { type: "checkbox", onchange }),
      createElement("span", { dir: "auto" }, member.text),
    );
  });
  const header = createElement(
    "header",
    {},
    nameInput,
    splitButton,
    createElement("button.button", { onclick: () => actions.mergeGroup(group) }, "Merge"),
    createElement("button.button.quiet", { onclick: () => actions.removeGroup(group) }, "Remove"),
  );
  const details = [
    formatCount(group.members.length, "example"),
    group.size && `${formatNumber(group.size)} requests`,
    ...group.phrases,
  ];
  const footer = createElement("footer", {}, createElement("small", {}, details.filter(Boolean).join(" · ")));
  return createElement("article.card", {}, header, createElement("div.rows.members", {}, rows), footer);
}
