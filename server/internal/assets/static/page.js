import{a as i,b as W,c,d as E,e as O,f as _,g as D,h as B,i as I,j as u,k as A,l as y,m as P,n as N}from"./chunk-WXVRQSR7.js";import{a as L}from"./chunk-OGSKF7F7.js";import"./chunk-XYVR7R6R.js";import"./chunk-OOJM4CTU.js";var V="api/v4/ai/duo_workflows/workflows",p=new URL(".",location.href).href.replace(/\/$/,""),f=class extends Error{status;constructor(t,s){super(s),this.status=t}};async function k(e,t,s){let o=await fetch(`${p}/${e}`,{...s,headers:{authorization:`Bearer ${t}`}});if(o.ok)return o;let a=await o.json().catch(()=>({}));throw new f(o.status,a.message??`status ${o.status}`)}async function z(e,t){let s=await k(`${V}?page=${t}`,e);return{workflows:await s.json(),hasMore:!!s.headers.get("x-next-page")}}async function U(e,t){return(await k(`${V}/${encodeURIComponent(t)}`,e)).json()}async function F(e,t){await k("demo/say",e,{method:"POST",body:JSON.stringify(t)})}var b="chatfold-token";function K(){let e=new URLSearchParams(location.hash.slice(1).replaceAll("+","%2B")).get("token");return e?(S(e),history.replaceState(null,"",location.pathname+location.search),e):T(t=>t.getItem(b))??void 0}function S(e){T(t=>t.setItem(b,e))}function H(){T(e=>e.removeItem(b))}function T(e){try{return e(sessionStorage)}catch{return}}var x=i`<svg class="logo" viewBox="0 0 24 24" aria-hidden="true">${W`
  <path d="M6 2h9l7 7v6a4 4 0 0 1-4 4H8l-6 4V6a4 4 0 0 1 4-4" fill="#4f46e5"/>
  <path d="m15 2 7 7h-5a2 2 0 0 1-2-2" fill="#b4b6ff"/>`}</svg>`;function q(e,t){function s(o){o.preventDefault(),t(String(new FormData(o.target).get("token")).trim())}return i`<main class="sign-in"><form @submit=${s}>
    ${x}
    <h1>Sign in to chatfold</h1>
    <p class="hint">Paste the server's service token to see every chat, or a reader token to see its own.</p>
    <label for="token">Token</label>
    <input id="token" name="token" type="password" autocomplete="off" required autofocus
      pattern="\\s*[!-~][ -~]*" title="A token is made of ASCII characters">
    <p class="problem" role="alert">${e}</p>
    <button>Sign in</button>
  </form></main>`}var nt=[["d",864e5],["h",36e5],["m",6e4]];function C({id:e,goal:t,key:s}){return y(t||s||`Chat ${e}`)}function it(e){let t=Date.now()-Date.parse(e),s=nt.find(([,o])=>t>=o);return s?`${Math.floor(t/s[1])}${s[0]}`:"now"}var v=class{workflows=[];state="loading";#o;#s;#e=1;#n=!1;#t=0;constructor(t,s){this.#o=t,this.#s=s}async refresh(t){let s=++this.#t,o=new Map,a=this.state==="reader"?"reader":"listed",r=a==="listed";try{for(let n=1;r&&n<=this.#e;n++){let l=await z(this.#o,n);for(let d of l.workflows)o.set(d.id,d);r=l.hasMore}}catch(n){let l=n instanceof f&&n.status;a=l===401?"unauthorized":l===403?"reader":"failed",r=!1}if(t&&!o.has(Number(t))&&(a==="listed"||a==="reader")){let n=await U(this.#o,t).catch(()=>{});n&&o.set(n.id,n)}s===this.#t&&(this.state=a,a!=="failed"&&(this.workflows=[...o.values()],this.#n=r),this.#s())}close(){this.#t++}view(t,s,o){let a=n=>{let l=String(n.id)===t,d=l&&s?.source==="live"?s:void 0,M=d?d.messages.at(-1):n.last_message,g=P(d?d.channelValues.status:n.status),st=y(A(M?.content)).replace(/```\w+|`+|\*\*|^#+ /g,""),ot=w=>{w.ctrlKey||w.metaKey||w.shiftKey||(w.preventDefault(),o(String(n.id)))};return i`<li><a href="?workflow=${n.id}" aria-current=${l?"page":c} @click=${ot}>
        <span class="title">${C(n)}</span>
        ${g?i`<span class="dot ${g.tone}" role="img" aria-label=${g.label} title=${g.label}></span>`:c}
        <time datetime=${n.updated_at}>${it(n.updated_at)}</time>
        <span class="preview">${M?st:"No messages yet"}</span>
      </a></li>`},r=()=>{this.#e++,this.refresh(t)};return i`<nav aria-label="Chats">
      <ul>${N(this.workflows,({id:n})=>n,a)}</ul>
      ${this.#n?i`<button type="button" class="row-button" @click=${r}>Show older chats</button>`:c}
      ${this.state==="failed"?i`<p class="hint">Can't load the list of chats.</p>`:c}
    </nav>`}};function j(e){return e<1e3?`${e} B`:e<1e6?`${(e/1e3).toFixed(1)} kB`:`${(e/1e6).toFixed(2)} MB`}function J({fold:e,connection:t,cursor:s,stats:o,messages:a}){let r=(n,l,d=String(l))=>i`<dt>${n}</dt><dd title=${d}>${l}</dd>`;return i`<details class="inspector" open>
    <summary class="row-button">${u(O)}Sync inspector${u(_)}</summary>
    <dl>
      ${r("Connection",t)}
      ${r("Folded by",e==="client"?"this browser":"the server")}
      ${r("Messages",a.length.toLocaleString())}
      ${r("Cursor",s?.thread_ts??"none",JSON.stringify(s,null,2))}
      ${r("Blobs",s?.blob_count.toLocaleString()??0)}
      ${r("Rewinds",o.rewinds)}
      ${r("Resets",o.resets)}
      ${r("History",j(o.historyBytes),"The whole history, as JSON")}
      ${r("Received",j(o.bytesReceived),"Since this chat was opened, after decompression")}
    </dl>
    <progress aria-label="Bytes received against the history's size" max=${o.historyBytes||1} value=${o.bytesReceived}></progress>
  </details>`}var rt=15e3,R=document.querySelector('meta[name="chatfold-demo"]')?.content==="on",$=class{#o;#s;#e;#n;#t;#i;#r="";constructor(t,s){this.#o=t,this.#s=s,this.#e=new v(t,()=>this.#c()),this.#n=window.setInterval(()=>{document.hidden||this.#e.refresh(this.#t)},rt),this.followAddress()}followAddress(){let t=new URLSearchParams(location.search).get("workflow")||void 0;t!==this.#t&&(this.#i=void 0),this.#t=t,this.#r="",this.#e.refresh(t)}close(){clearInterval(this.#n),this.#e.close()}get title(){let t=this.#e.workflows.find(({id:s})=>String(s)===this.#t);return t?C(t):this.#t&&`Chat ${this.#t}`}view(){return i`
      <aside id="sidebar" popover aria-label="Chats and sync">
        <div class="brand">${x}chatfold${R?i`<span class="tag">demo</span>`:c}</div>
        ${this.#e.view(this.#t,this.#i,t=>this.#d(t))}
        ${this.#i?J(this.#i):c}
        <button type="button" class="row-button" @click=${this.#s.signOut}>${u(D)}Sign out</button>
      </aside>
      <main>${this.#t?this.#a():this.#l()}</main>`}#a(){let t=s=>{this.#u(s.detail)};return i`<chatfold-panel url=${p} workflow=${this.#t} .token=${this.#o}
      ?composer=${R&&this.#e.state!=="reader"} @chatfold-send=${t} @chatfold-retry=${t}
      @chatfold-state=${s=>this.#h(s.detail)}>
      <div slot="header" class="heading">${G}<h1>${this.title}</h1></div>
      ${R?i`<div slot="footer" class="footnote">
              <p class="problem" role="alert">${this.#r}</p>
              <p>This agent is scripted. The storage and the sync are real.</p>
            </div>`:c}
    </chatfold-panel>`}#l(){let[t,s]={loading:["Loading",""],unauthorized:["Loading",""],listed:["No chats yet","They appear here once an agent saves a checkpoint."],reader:["This token opens only its own chats","Add ?workflow=ID to the address."],failed:["Can't reach the server","This page keeps trying."]}[this.#e.state];return i`${G}
      <div class="welcome">${u(I)}<h1>${t}</h1><p class="hint">${s}</p></div>`}#d(t){document.getElementById("sidebar")?.hidePopover(),t!==this.#t&&(history.pushState(null,"",`?workflow=${t}`),this.followAddress(),this.#s.changed())}#c(){if(this.#e.state==="unauthorized"){this.#s.refused();return}let t=this.#e.workflows[0];!this.#t&&t&&(this.#t=String(t.id),history.replaceState(null,"",`?workflow=${t.id}`)),this.#s.changed()}#h(t){this.#i=t,t.error?.kind==="unauthorized"?this.#s.refused():this.#s.changed()}async#u(t){this.#r=await F(this.#o,t).then(()=>"",s=>`Not sent: ${s.message}`),this.#s.changed()}},G=i`<button type="button" class="menu" popovertarget="sidebar" aria-label="Show chats">${u(B)}</button>`;var Y=new BroadcastChannel("chatfold-sign-out"),h,Q="";function m(){E(h?.view()??q(Q,X),document.body),document.title=h?.title?`${h.title} \xB7 chatfold`:"chatfold"}function X(e){S(e),h?.close(),h=new $(e,{changed:m,refused:()=>Z("The server refused this token. It may have expired."),signOut:()=>{Y.postMessage(null),tt()}}),m()}function Z(e){H(),h?.close(),h=void 0,Q=e,m()}async function tt(){Z(""),await L({url:p})}function et(){let e=K();e?X(e):m()}Y.addEventListener("message",tt);addEventListener("hashchange",et);addEventListener("popstate",()=>{h?.followAddress(),m()});et();
