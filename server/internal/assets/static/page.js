import{a as w,e as h,f as P}from"./chunk-Q67QTV6L.js";import{Da as l,J as A,K as C,N as E,Qa as M,e as n,f as L,h as c,i as R,oa as I,p as x,u as O}from"./chunk-H7QG72XN.js";var d=new URL(".",location.href).href.replace(/\/$/,""),ee=`${d}/api/v4/ai/duo_workflows/workflows`;function B(t,e){return fetch(`${ee}/${encodeURIComponent(e)}`,{headers:{authorization:`Bearer ${t}`}}).then(o=>o.ok?o.json():void 0).catch(()=>{})}async function N(t){let e=await fetch(`${d}/sign-in`,{method:"POST",body:t});return e.ok?e.text():void 0}function U(t,e){let o={authorization:`Bearer ${t}`};return fetch(`${d}/demo/action`,{method:"POST",headers:o,body:JSON.stringify(e)})}var v="chatfold-session",f="chatfold-signed-in",te=1e3,V=new BroadcastChannel("chatfold-session");function k(t){V.postMessage(t)}function W(t,e){V.addEventListener("message",({data:o})=>t(o),{signal:e})}function F(){let t=new URLSearchParams(location.hash.slice(1).replaceAll("+","%2B")).get("token");return t&&history.replaceState(null,"",location.pathname+location.search),t||void 0}function p(){return h(()=>{let{token:t,mark:e}=JSON.parse(sessionStorage.getItem(v)??"{}");if(e===localStorage.getItem(f))return t;y()})}function D(t){h(()=>{let e=localStorage.getItem(f)??crypto.getRandomValues(new Uint32Array(4)).join("-");localStorage.setItem(f,e),sessionStorage.setItem(v,JSON.stringify({token:t,mark:e}))})}function y(){h(()=>sessionStorage.removeItem(v))}function _(){if(!h(()=>localStorage.getItem(f)))return Promise.resolve(void 0);let t=AbortSignal.timeout(te);return new Promise(e=>{t.addEventListener("abort",()=>e(void 0)),W(o=>o.type==="token"&&e(o.token),t),k({type:"ask"})})}function z(){h(()=>localStorage.removeItem(f)),k({type:"signed-out"})}function J(t){W(({type:e})=>{let o=p();e==="signed-out"&&t(),e==="ask"&&o&&k({type:"token",token:o})})}var $=n`<svg class="logo" viewBox="0 0 24 24" aria-hidden="true">${L`
  <path d="M6 2h9l7 7v6a4 4 0 0 1-4 4H8l-6 4V6a4 4 0 0 1 4-4" fill="#4f46e5"/>
  <path d="m15 2 7 7h-5a2 2 0 0 1-2-2" fill="#b4b6ff"/>`}</svg>`;function j(t,e){function o(i){i.preventDefault(),e(String(new FormData(i.target).get("token")).trim())}return n`<main class="sign-in"><form @submit=${o}>
    ${$}
    <h1>Sign in to chatfold</h1>
    <p class="hint">Paste the server's service token to see every chat, or an owner's or reader's token to see theirs.</p>
    <label for="token">Token</label>
    <input id="token" name="token" type="password" autocomplete="off" required autofocus>
    <p class="problem" role="alert">${t}</p>
    <button>Sign in</button>
  </form></main>`}var oe=matchMedia("(width >= 800px)").matches;function H(t){return t<1e3?`${t} B`:t<1e6?`${(t/1e3).toFixed(1)} kB`:`${(t/1e6).toFixed(2)} MB`}function K({fold:t,connection:e,cursor:o,stats:i,messages:a}){let s=(Q,T,Z=String(T))=>n`<dt>${Q}</dt><dd title=${Z}>${T}</dd>`;return n`<details class="inspector" ?open=${oe}>
    <summary class="row-button">${l(x)}Sync inspector${l(O)}</summary>
    <dl>
      ${s("Connection",e)}
      ${s("Folded by",t==="client"?"this browser":"the server")}
      ${s("Messages",a.length.toLocaleString())}
      ${s("Cursor",o?.thread_ts??"none",JSON.stringify(o,null,2))}
      ${s("Blobs",o?.blob_count.toLocaleString()??0)}
      ${s("Rewinds",i.rewinds)}
      ${s("Resets",i.resets)}
      ${s("History",H(i.historyBytes),"The whole history, as JSON")}
      ${s("Received",H(i.bytesReceived),"Since this chat was opened, after decompression")}
    </dl>
    <progress aria-label="Bytes received against the history's size" max=${i.historyBytes||1} value=${i.bytesReceived}></progress>
  </details>`}var S=document.querySelector('meta[name="chatfold-demo"]')?.content==="on",u=class{#n;#o;#s;#r;#a=new Map;#i;#e;#t;#l=0;#h=!1;constructor(e,o){this.#n=e,this.#o=o;let{workflows:i,owner:a}=I(e);Array.isArray(i)&&i.length>0&&!a&&(this.#s=i.map(String)),S&&!i&&!a&&(this.#r=s=>this.#y(s)),this.followAddress()}followAddress(){let e=new URLSearchParams(location.search).get("workflow")||void 0;e!==this.#e&&(this.#t=void 0),this.#e=e,this.#p(),this.#s&&this.#e&&this.#$(this.#e)}close(){this.#h=!0}get title(){return this.#e&&this.#d(this.#e)}#d(e){let{title:o,goal:i,key:a}=this.#a.get(e)??{};return M(o||i||a||`Chat ${e}`)}view(){return w(this,n`<aside id="sidebar" popover aria-label="Chats and sync">
        <div class="brand">${$}chatfold${S?n`<span class="tag">demo</span>`:c}</div>
        ${this.#s?this.#w(this.#s):this.#m()}
        ${this.#t&&!this.#t.error?K(this.#t):c}
        <button type="button" class="row-button" @click=${this.#o.signOut}>${l(A)}Sign out</button>
      </aside>
      <main>${this.#e?w(this.#l,this.#v()):this.#k()}</main>`)}#m(){let e=o=>{o.preventDefault(),this.#c(String(o.detail.workflow))};return n`<chatfold-list url=${d} href="?workflow={workflow}" .token=${this.#n}
      .workflow=${this.#e} .action=${this.#r} .words=${this.#g} @chatfold-select=${e}
      @chatfold-list-state=${o=>this.#S(o.detail)}></chatfold-list>`}#g={untitled:e=>this.#d(String(e))};#w(e){let o=i=>n`<a class="row-button" href="?workflow=${encodeURIComponent(i)}" aria-current=${i===this.#e?"page":c}>
        <span class="title">${this.#d(i)}</span></a>`;return n`<nav aria-label="Chats">${e.map(o)}</nav>`}#v(){return n`<chatfold-panel url=${d} workflow=${this.#e} .token=${this.#n}
      ?composer=${!!this.#r} .action=${this.#r}
      @chatfold-state=${e=>this.#b(e.detail)}>
      <div slot="header" class="heading">${q}<h1>${this.title}</h1></div>
      ${S?n`<p slot="footer" class="footnote">This agent is scripted. The storage and the sync are real.</p>`:c}
    </chatfold-panel>`}#k(){let[e,o]=["Loading",""];return this.#i?.connection==="offline"?[e,o]=["Can't reach the server","This page keeps trying."]:this.#i?.source==="live"&&([e,o]=["No chats yet","They appear here once an agent saves a checkpoint."]),n`${q}
      <div class="welcome">${l(E)}<h1>${e}</h1><p class="hint">${o}</p></div>`}#c(e){document.getElementById("sidebar")?.hidePopover(),e!==this.#e?history.pushState(null,"",`?workflow=${e}`):this.#t?.error&&this.#f(),this.followAddress(),this.#o.changed()}async#y(e){let o=await U(this.#n,e);if(o.ok&&e.type==="delete"&&String(e.workflow)===this.#e){let i=this.#i?.chats.find(({id:a})=>a!==e.workflow);i&&this.#c(String(i.id))}return o}#f(){this.#t=void 0,this.#l++}#p(){let e=this.#s?.[0]??(this.#i?.source==="live"?this.#i.chats[0]?.id:void 0);this.#e||e===void 0||(this.#e=String(e),history.replaceState(null,"",`?${new URLSearchParams({workflow:this.#e})}`))}async#$(e){let o=await B(this.#n,e);o&&this.#a.set(e,o),this.#o.changed()}#S(e){e.chats.some(({id:i})=>String(i)===this.#e&&!this.#a.has(this.#e))&&this.#t?.error&&this.#f(),this.#i=e;for(let i of e.chats)this.#a.set(String(i.id),i);this.#p(),this.#u(e)}#b(e){this.#t=e,this.#u(e)}#u({error:e}){this.#h||(e?.kind==="unauthorized"?this.#o.refused():this.#o.changed())}},q=n`<button type="button" class="menu" popovertarget="sidebar" aria-label="Show chats">${l(C)}</button>`;var ie="once.",ne="The server refused this token. It is wrong, or has expired.",r,Y="";function m(){R(r?.view()??j(Y,X),document.body),document.title=r?.title?`${r.title} \xB7 chatfold`:"chatfold"}function X(t){if(!/^[ -~]+$/.test(t)){b("This token is wrong: it has a character that no token has.");return}D(t),r?.close(),r=new u(t,{changed:m,refused:()=>{g(ne)},signOut:()=>{z(),g("")}}),m()}function b(t){y(),r?.close(),r=void 0,Y=t,m()}async function g(t){b(t),await P({url:d})}async function G(){let t=F(),e=t,o="";t?.startsWith(ie)&&(o="This link has been used, or has expired. The server printed how else to sign in.",e=await N(t).catch(()=>{})),e??=p()??await _(),e?X(e):b(o)}import("./list.js");J(()=>{g("")});addEventListener("hashchange",G);addEventListener("popstate",()=>{r?.followAddress(),m()});addEventListener("pageshow",({persisted:t})=>{t&&r&&!p()&&g("")});G();
