// Reads dropped, selected and pasted transcripts through the server.

import { callApi } from "../shared/api.js";
import { formatNumber, createElement, promptForm, renderTextField } from "../shared/dom.js";

const IGNORED_NAME_PATTERN = /^(\.|~\$|__MACOSX$|(readme|licen[cs]e)(\.\w+)?$)/i;
const TABLE_NAME_PATTERN = /\.(csv|tsv|xlsx|parquet)(\.gz)?$/i;
const COLUMN_CAPTIONS = {
  text: "Text",
  speaker: "Speaker",
  conversation: "Conversation id",
  turn: "Turn number",
  start: "Start time",
};
const HEADER_BYTES = 2000;

export const isTable = (file) => TABLE_NAME_PATTERN.test(file.name);

/** Returns the dropped files, including those in dropped directories. Call it during the drop event. */
export async function listDroppedFiles(dataTransfer) {
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const fileLists = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? listDirectory(entry) : item.getAsFile();
  });
  return (await Promise.all(fileLists)).flat();
}

async function listDirectory(directory) {
  const reader = directory.createReader();
  const readBatch = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let batch; (batch = await readBatch()).length;) entries.push(...batch);
  const fileLists = entries
    .filter((entry) => !IGNORED_NAME_PATTERN.test(entry.name))
    .sort((first, second) => first.name.localeCompare(second.name, undefined, { numeric: true }))
    .map((entry) =>
      entry.isDirectory ? listDirectory(entry) : new Promise((resolve, reject) => entry.file(resolve, reject)),
    );
  return (await Promise.all(fileLists)).flat();
}

/** Resolves to the conversations of `file`. `columns` maps a field to a table's column name. */
export async function readConversations(file, maxBytes, columns = {}) {
  if (file.size > maxBytes) throw new Error(`${file.name} exceeds the limit of ${formatNumber(maxBytes)} bytes.`);
  const query = new URLSearchParams({ name: file.name });
  for (const [field, name] of Object.entries(columns)) query.append("column", `${field}=${name}`);
  const { dialogues, notes } = await callApi("POST", `tag/file?${query}`, file);
  const conversations = dialogues
    .filter((dialogue) => dialogue.turns.length)
    .map(({ id, meta, turns }) => ({
      title: file.name,
      notes,
      roles: [],
      dialogue: { id, meta, turns: turns.map(({ text, speaker, start, end }) => ({ text, speaker, start, end })) },
    }));
  if (!conversations.length) throw new Error(`${file.name} has no conversations.`);
  return conversations;
}

/** Resolves to the user's mapping of fields to the column names of `file`, or to null if cancelled. */
export async function promptForColumns(file, columns) {
  const firstLines = /sv$/i.test(file.name) ? (await file.slice(0, HEADER_BYTES).text()).split(/\r?\n/, 2) : [];
  const names = firstLines.flatMap((line) => line.split(/[,;\t|]/)).map((cell) => cell.replaceAll('"', "").trim());
  const fields = Object.entries(COLUMN_CAPTIONS).map(([field, caption]) => [
    field,
    renderTextField(caption, names, { placeholder: "Detect", value: columns[field] }),
  ]);
  const help = createElement("p.muted", {}, `Name the columns of ${file.name} that were not detected correctly.`);
  if (
    !(await promptForm(
      "Columns",
      "Read again",
      help,
      fields.map(([, label]) => label),
    ))
  )
    return null;
  return Object.fromEntries(
    fields.map(([field, label]) => [field, label.control.value.trim()]).filter(([, name]) => name),
  );
}
