import { html, svg, type TemplateResult } from "lit";

export const logo = html`<svg class="logo" viewBox="0 0 24 24" aria-hidden="true">${svg`
  <path d="M6 2h9l7 7v6a4 4 0 0 1-4 4H8l-6 4V6a4 4 0 0 1 4-4" fill="#4f46e5"/>
  <path d="m15 2 7 7h-5a2 2 0 0 1-2-2" fill="#b4b6ff"/>`}</svg>`;

export function signInView(problem: string, signIn: (token: string) => void): TemplateResult {
  function submit(event: SubmitEvent) {
    event.preventDefault();
    signIn(String(new FormData(event.target as HTMLFormElement).get("token")).trim());
  }
  return html`<main class="sign-in"><form @submit=${submit}>
    ${logo}
    <h1>Sign in to chatfold</h1>
    <p class="hint">Paste the server's service token to see every chat, or an owner's or reader's token to see theirs.</p>
    <label for="token">Token</label>
    <input id="token" name="token" type="password" autocomplete="off" required autofocus>
    <p class="problem" role="alert">${problem}</p>
    <button>Sign in</button>
  </form></main>`;
}
