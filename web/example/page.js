// The panel reads the chat from chatfold by itself. This page only passes on what the user says.
const panel = document.querySelector("chatfold-panel");
const approval = document.querySelector("#approval");
const problem = document.querySelector("#problem");

const thread = new URLSearchParams(location.search).get("thread") || crypto.randomUUID();
history.replaceState(null, "", `?${new URLSearchParams({ thread })}`);

async function post(path, fields) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ thread, ...fields }),
  });
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  approval.hidden = !reply.approval;
  approval.querySelector("code").textContent = reply.approval;
  problem.hidden = true;
  return reply;
}

function report(error) {
  problem.hidden = false;
  problem.textContent = error.message;
}

function send({ text, forkThreadTs }) {
  post("/send", { text, forkThreadTs }).catch(report);
}

async function start() {
  const { url, workflow, token } = await post("/open");
  for (const [name, value] of Object.entries({ url, workflow, token })) panel.setAttribute(name, value);
  await import(`${url}/assets/panel.js`);
}

panel.addEventListener("chatfold-send", (event) => send(event.detail));
panel.addEventListener("chatfold-retry", (event) => send(event.detail));
for (const button of approval.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    approval.hidden = true;
    send({ text: button.value });
  });
}
start().catch(report);
