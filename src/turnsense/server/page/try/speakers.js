// The card in which the user overrides the role that the model inferred for a speaker.

import { createElement, renderCard } from "../shared/dom.js";

/** `roles` holds pairs of a speaker name and a role. `onChange` receives the new pairs. */
export function renderSpeakerCard(turns, roles, modelCard, onChange) {
  const modelRoles = Object.keys(modelCard.speakers).filter(Boolean);
  const selectedRoles = new Map(roles);
  const inferredRoles = new Map(turns.filter((turn) => turn.speaker).map((turn) => [turn.speaker, turn.speaker_role]));
  const speakers = [...inferredRoles.keys()].filter(
    (name) => !modelRoles.some((role) => role.toLowerCase() === name.toLowerCase()),
  );
  if (!speakers.length || modelRoles.length < 2) return null;
  const rows = speakers.map((name) => {
    const onchange = ({ target }) => onChange([...selectedRoles.set(name, target.value)].filter(([, role]) => role));
    const inferredRole = !selectedRoles.has(name) && inferredRoles.get(name);
    const options = modelRoles.map((role) =>
      createElement("option", { selected: selectedRoles.get(name) === role }, role),
    );
    const automaticOption = createElement(
      "option",
      { value: "" },
      inferredRole ? `Inferred: ${inferredRole}` : "Infer",
    );
    const select = createElement(
      "select.field",
      { onchange, "data-focus": `role ${name}`, "aria-label": `Role of ${name}` },
      automaticOption,
      options,
    );
    return createElement("label.fact", {}, createElement("bdi", {}, name), select);
  });
  return renderCard("Speakers", createElement("div.padded", {}, rows));
}
