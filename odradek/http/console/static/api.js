// Talking to the broker. The token lasts as long as the tab, and is never in a link or a cookie.

async function post(path, fields = {}) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(fields) }).catch(() => {
    throw new Error("The broker does not answer.");
  });
  const answer = await response.json();
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const query = (name, fields) => post(`console/api/${name}`, fields);
export const command = (name, fields) => post(`v1/${name}`, fields);

// Repeat `work` while the view is open and the tab is visible. Slow answers are asked for less often.
export async function repeat(view, work) {
  while (view.isOpen) {
    const began = performance.now();
    if (!document.hidden) await view.attempt(work);
    await new Promise((resolve) => setTimeout(resolve, Math.max(1000, performance.now() - began)));
  }
}
