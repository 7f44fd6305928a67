// Keeps the Try view's conversations across a reload. sessionStorage is discarded when the tab closes.

const STORAGE_KEY = "turnsense-try";

export function loadSession() {
  return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
}

/** Stores `getSession()` when the page unloads. If it exceeds the storage quota, the browser asks first. */
export function saveSessionOnUnload(getSession) {
  const trySave = (session) => {
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify(session));
      return true;
    } catch {
      return false;
    }
  };
  const saveSession = (event) => {
    const session = getSession();
    if (trySave(session)) return;
    trySave({ ...session, conversations: [session.conversations[session.selectedIndex]], selectedIndex: 0 });
    event.preventDefault();
  };
  for (const eventType of ["beforeunload", "pagehide"]) addEventListener(eventType, saveSession);
}
