// Asking the server.

export async function ask(path, question = {}, signal = null) {
  const options = { method: "POST", body: JSON.stringify(question), signal };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is nnlm explore still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Has the server load what later questions need. If that fails, they will say why. */
export const prepare = (path, question) => ask(path, question).catch(() => {});
