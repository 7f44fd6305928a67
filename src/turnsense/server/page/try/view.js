// The Try view. Conversations live in the page and are tagged whole, so the server stores nothing.
// A conversation has a `title`, its untagged `dialogue`, the user's `roles`, and the reader's `notes`.

import { callApi } from "../shared/api.js";
import { formatCount, createElement, setChildren, setChildrenKeepingFocus } from "../shared/dom.js";
import { announceText, clearErrors, renderEmptyState, renderLoadingState, showError } from "../shared/notices.js";
import { Composer } from "./composer.js";
import { isTable, listDroppedFiles, promptForColumns, readConversations } from "./files.js";
import { loadSession, saveSessionOnUnload } from "./session.js";
import { renderSpeakerCard } from "./speakers.js";
import { renderSummary } from "./summary.js";
import { Transcript } from "./transcript.js";

const MAX_EXAMPLE_LABEL_COUNT = 12;
const MAX_FILE_ERROR_COUNT = 3;
const RENDERED_KEYS = new Set(
  "intent intents confidence slots rejected_slots state entities findings history labels".split(" "),
);

export function mountView(root, info) {
  if (!info.card) {
    setChildren(
      root,
      renderEmptyState("There is no model yet", "Label a few conversations and train one. Then try it here."),
    );
    return;
  }
  const session = loadSession();
  let conversations = session?.conversations ?? [createConversation()];
  let selectedIndex = session?.selectedIndex ?? 0;
  let taggedDialogue = { turns: [] };
  let report = null;
  let table = null; // the last table file, with its `columns` and the `conversations` that it gave
  let lastTask = Promise.resolve();

  const transcript = new Transcript();
  const composer = new Composer(
    (turn, isCancelled) =>
      enqueueTask(() => isCancelled() || (clearErrors(), appendTurns([turn])), { keepsErrors: true }),
    (text) => enqueueTask(() => pasteLines(text)),
  );
  const body = createElement("div.scroll", { tabindex: 0, role: "group", "aria-label": "Transcript" });
  const sidebar = createElement("aside.stack", { "aria-label": "Summary", tabindex: 0 });
  const title = createElement("h2");
  const onSelect = ({ target: { selectedIndex: index } }) => enqueueTask(() => selectConversation(index));
  const conversationSelect = createElement("select.field", { "aria-label": "Conversation", onchange: onSelect });
  const onPickFiles = () => {
    const files = [...fileInput.files];
    fileInput.value = "";
    enqueueTask(() => openFiles(files));
  };
  const fileInput = createElement("input", { type: "file", multiple: true, hidden: true, onchange: onPickFiles });
  const redactCheckbox = createElement("input", {
    type: "checkbox",
    checked: session?.isRedacted,
    onchange: () => enqueueTask(refreshConversation),
  });
  const columnsButton = createElement("button.button.quiet", { onclick: chooseColumns, hidden: true }, "Columns");
  const clearButton = createElement("button.button.quiet", { onclick: () => enqueueTask(clearConversations) }, "Clear");
  const header = createElement(
    "header",
    {},
    createElement("div.grow", {}, title),
    conversationSelect,
    createElement("label.toggle", {}, redactCheckbox, "Redact"),
    columnsButton,
    clearButton,
    createElement("button.button", { onclick: () => fileInput.click() }, "Open transcripts"),
    fileInput,
  );
  const mainCard = createElement(
    "section.card",
    { "aria-label": "Conversation" },
    header,
    body,
    createElement("footer", {}, composer.element),
  );

  /** Runs tasks one at a time, so that turns are added in the order in which they were typed. */
  function enqueueTask(task, { keepsErrors = false } = {}) {
    const result = lastTask.then(() => keepsErrors || clearErrors()).then(task);
    lastTask = result.catch(showError);
    return result;
  }

  /** Resolves to the tagged dialogue, and to its report if the model has findings. */
  async function tagConversation({ dialogue, roles }) {
    if (!dialogue.turns.length) return [dialogue, null];
    const query = new URLSearchParams({ entities: "all", redact: redactCheckbox.checked });
    for (const [name, role] of roles) query.append("speaker", `${name}=${role}`);
    const tagged = await callApi("POST", `tag?${query}`, dialogue);
    return [tagged, info.card.concepts.length ? await callApi("POST", "report", tagged) : null];
  }

  async function appendTurns(turns) {
    const conversation = conversations[selectedIndex];
    const dialogue = { ...conversation.dialogue, turns: [...conversation.dialogue.turns, ...turns] };
    [taggedDialogue, report] = await tagConversation({ ...conversation, dialogue });
    conversation.dialogue = dialogue;
    if (table?.conversations.includes(conversation))
      table.conversations.splice(table.conversations.indexOf(conversation), 1);
    renderView();
    body.scrollTop = body.scrollHeight;
    announceText([...body.querySelectorAll(".turn")].at(-1).innerText);
  }

  async function pasteLines(text) {
    const pasted = await readConversations(new File([text], "pasted.txt"), info.limits.body_bytes);
    if (pasted.length === 1 && conversations[selectedIndex].dialogue.turns.length)
      await appendTurns(pasted[0].dialogue.turns);
    else await addConversations(pasted);
  }

  async function openFiles(files, columns = {}) {
    const [newConversations, messages] = [[], []];
    for (const file of files) {
      setChildren(body, renderLoadingState(`Reading ${file.name}…`));
      const fileConversations = await readConversations(file, info.limits.body_bytes, columns).catch(({ message }) => {
        messages.push(message);
        return [];
      });
      if (isTable(file)) {
        const replaced = new Set(table?.file === file ? table.conversations : []);
        if (fileConversations.length)
          conversations = conversations.filter((conversation) => !replaced.has(conversation));
        table = { file, columns, conversations: fileConversations.length ? [...fileConversations] : [...replaced] };
      }
      newConversations.push(...fileConversations);
    }
    if (newConversations.length) await addConversations(newConversations);
    else renderView();
    const omittedCount = messages.length - MAX_FILE_ERROR_COUNT;
    if (omittedCount > 0)
      messages.splice(MAX_FILE_ERROR_COUNT, omittedCount, `${formatCount(omittedCount, "more file")} failed.`);
    if (messages.length) throw new Error(messages.join("\n"));
  }

  async function chooseColumns() {
    const columns = await promptForColumns(table.file, table.columns);
    if (columns) enqueueTask(() => openFiles([table.file], columns));
  }

  async function addConversations(newConversations) {
    conversations = [...conversations.filter(({ dialogue }) => dialogue.turns.length), ...newConversations];
    await selectConversation(conversations.length - newConversations.length);
    announceText(`Opened ${formatCount(newConversations.length, "conversation")}`);
  }

  async function clearConversations() {
    [conversations, table] = [[createConversation()], null];
    await selectConversation(0);
    composer.focusInput();
  }

  async function selectConversation(index) {
    selectedIndex = index;
    await refreshConversation();
    body.scrollTop = 0;
  }

  async function refreshConversation() {
    const conversation = conversations[selectedIndex];
    // If tagging fails, the turns are shown without labels, unless they must be redacted.
    [taggedDialogue, report] = [redactCheckbox.checked ? { turns: [] } : conversation.dialogue, null];
    try {
      [taggedDialogue, report] = await tagConversation(conversation);
    } finally {
      renderView();
    }
  }

  function renderView() {
    const conversation = conversations[selectedIndex];
    const { turns } = conversation.dialogue;
    const options = conversations.map(({ dialogue: { id } }, index) =>
      createElement(
        "option",
        { selected: index === selectedIndex },
        `${index + 1} of ${conversations.length}${id ? `: ${id}` : ""}`,
      ),
    );
    setChildren(conversationSelect, options).hidden = conversations.length < 2;
    title.textContent = conversation.title;
    [clearButton.hidden, columnsButton.hidden] = [!turns.length, !table];

    const usedRoles = taggedDialogue.turns.map((turn) => turn.speaker_role ?? turn.speaker);
    const unusedRoles = Object.keys(info.card.speakers).filter((role) => !usedRoles.includes(role));
    composer.setSpeakers([...turns.flatMap((turn) => turn.speaker ?? []), ...unusedRoles]);

    transcript.renderDialogue(taggedDialogue, getGenericColumns(info, false));
    const notes = conversation.notes.map((note) => createElement("p.note", {}, note));
    setChildren(body, notes, turns.length ? transcript.element : renderWelcome(info.card));
    const onRolesChange = (roles) => enqueueTask(() => ((conversation.roles = roles), refreshConversation()));
    setChildrenKeepingFocus(
      sidebar,
      renderSummary(taggedDialogue, report, info.card, getGenericColumns(info, true), (index) =>
        announceText(transcript.revealTurn(index).innerText),
      ),
      !redactCheckbox.checked && renderSpeakerCard(taggedDialogue.turns, conversation.roles, info.card, onRolesChange),
    );
  }

  root.addEventListener("dragover", ({ dataTransfer }) =>
    mainCard.classList.toggle("drop-target", dataTransfer.types.includes("Files")),
  );
  root.addEventListener("dragleave", () => mainCard.classList.remove("drop-target"));
  root.addEventListener("drop", ({ dataTransfer }) => {
    mainCard.classList.remove("drop-target");
    const files = listDroppedFiles(dataTransfer);
    enqueueTask(async () => openFiles(await files));
  });
  saveSessionOnUnload(() => ({
    conversations,
    selectedIndex,
    draft: composer.draft,
    isRedacted: redactCheckbox.checked,
  }));
  composer.draft = session?.draft ?? "";
  setChildren(root, createElement("div.columns", {}, mainCard, sidebar));
  renderView();
  return () => {
    composer.focusInput();
    enqueueTask(async () => {
      info = await callApi("GET", "info"); // retraining may have replaced the model
      await refreshConversation();
    });
  };
}

/** Returns the columns of the tasks for which the page has no renderer of its own. */
function getGenericColumns({ columns }, isDialogueLevel) {
  return columns.filter((column) => column.dialogue_level === isDialogueLevel && !RENDERED_KEYS.has(column.key));
}

function createConversation() {
  const now = new Date();
  const localTime = new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  return { title: "Conversation", notes: [], roles: [], dialogue: { turns: [], meta: { date: localTime } } };
}

function renderWelcome({ intents, concepts }) {
  const names = intents.length ? intents : concepts.map((concept) => concept.name);
  const chips = names.slice(0, MAX_EXAMPLE_LABEL_COUNT).map((name) => createElement("span.chip", {}, name));
  const remainder =
    names.length > chips.length && createElement("small", {}, `and ${names.length - chips.length} more`);
  return renderEmptyState(
    "Try the model",
    "Type a turn below; ↑ and ↓ change the speaker.",
    "Or drop or paste transcripts: text, captions, tables or JSON.",
    names.length > 0 &&
      createElement("div.chips.centred", { role: "group", "aria-label": "The model's labels" }, chips, remainder),
  );
}
