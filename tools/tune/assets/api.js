// Requests to gpuenh tune, each with the token of this page's address.

export const token = new URLSearchParams(location.search).get("token");

// `status` is 0 if the server did not answer.
export class RequestError extends Error {
  constructor(status, text) {
    const [, line, cause] = /^(?:page(?::(\d+))?: )?(.*)/.exec(text);
    super(cause);
    this.status = status;
    this.line = Number(line); // of the job that was sent
  }

  get superseded() {
    return this.status === 409;
  }
}

// With a job it is a POST. `form` is the method of Response that reads the answer.
export async function ask(path, { query = {}, job, form = "json" } = {}) {
  const address = `api/${path}?${new URLSearchParams({ token, ...query })}`;
  try {
    const reply = await fetch(address, job === undefined ? {} : { method: "POST", body: job });
    if (!reply.ok) throw new RequestError(reply.status, await reply.text());
    return await reply[form]();
  } catch (error) {
    if (error instanceof RequestError) throw error;
    throw new RequestError(0, "gpuenh tune does not answer.");
  }
}

// The heading of a picture, with the bytes that follow it. See render.c.
export async function askPicture(path, query, job) {
  const bytes = new Uint8Array(await ask(path, { query, job, form: "arrayBuffer" }));
  const end = bytes.indexOf("\n".charCodeAt(0));
  const heading = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  return { ...heading, bytes: bytes.subarray(end + 1) };
}

export const channelsOf = (bands) => (bands.length === 1 ? ["grey"] : ["red", "green", "blue"]);

export function bandQuery(bands) {
  return Object.fromEntries(channelsOf(bands).map((channel, i) => [channel, bands[i]]));
}
