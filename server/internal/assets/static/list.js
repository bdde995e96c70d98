import{a as k,b as $,c as T}from"./chunk-H6FXENMV.js";import{L,N as R,P as M,S as C,X as _,Y as m,a as E,b as l,e as h,g as S,la as q,qa as D,ra as O}from"./chunk-YJWD3QC7.js";import{a as v,d as x}from"./chunk-JL5NQY3X.js";import"./chunk-C5OAEFCK.js";function A(i,e){return i.title||i.goal||e.untitled(i.id)}function N(i){if(i.mode==="renaming")return P(i);if(i.mode==="deleting")return F(i);let{chat:e,words:t}=i,o=A(e,t),n=i.isTabStop?0:-1,r=i.isOpen?"page":h,s=l`<span class="title" dir="auto" title=${o}>${o}</span>
    ${z(e,t)}
    <time datetime=${e.updated_at}>${G(e.updated_at,t)}</time>
    <span class="preview" dir="auto">${e.preview??t.noPreview}</span>`,d=(a,c,p,u)=>l`<button type="button" class="icon-button" tabindex=${n} aria-label=${c} title=${p}
      @click=${()=>i.enter(a)}>${m(u)}</button>`;return l`${i.href?l`<a class="row" part="row" href=${i.href} tabindex=${n} aria-current=${r} @click=${i.open}>${s}</a>`:l`<button type="button" class="row" part="row" tabindex=${n} aria-current=${r} @click=${i.open}>${s}</button>`}${i.hasActions?l`<span class="tools">
          ${d("renaming",t.renameChat(o),t.rename,L)}
          ${d("deleting",t.deleteChat(o),t.delete,C)}
        </span>`:h}`}function P({chat:i,words:e,rename:t,enter:o}){function n(r){r.preventDefault(),t(String(new FormData(r.target).get("title")).trim())}return l`<form class="question" @submit=${n}>
    <input name="title" class="field" dir="auto" autocomplete="off" aria-label=${e.titleField} required
      pattern=".*\\S.*" maxlength=${$} value=${i.title??""} data-focus>
    <span class="answers">
      <button type="button" @click=${()=>o("shown")}>${e.cancel}</button>
      <button class="primary">${e.rename}</button>
    </span>
  </form>`}function F(i){let{chat:e,words:t}=i;return l`<div class="question" role="group" aria-labelledby="question">
    <span id="question">${t.confirmDelete(A(e,t))}</span>
    <span class="answers">
      <button type="button" data-focus @click=${()=>i.enter("shown")}>${t.cancel}</button>
      <button type="button" class="primary danger" @click=${i.delete}>${t.delete}</button>
    </span>
  </div>`}var U={running:"working",waiting:"warning",failed:"danger",lost:"danger"},H={working:"working",warning:"waiting",danger:"failed"};function z({run:i,status:e},t){let o=i?U[i]:q(e)?.tone;if(!o||!(o in H))return h;let n=t[H[o]];return l`<span class="activity ${o}" role="img" aria-label=${n} title=${n}></span>`}var g=i=>new Intl.NumberFormat(void 0,{style:"unit",unit:i,unitDisplay:"narrow"}),b=864e5,V=[[b,g("day")],[36e5,g("hour")],[6e4,g("minute")]],K=new Intl.DateTimeFormat(void 0,{month:"short",day:"numeric"}),B=new Intl.DateTimeFormat(void 0,{month:"short",year:"numeric"});function G(i,e){let t=new Date(i),o=Date.now()-t.getTime();if(o>=7*b)return(o<300*b?K:B).format(t);let[n,r]=V.find(([s])=>o>=s)??[];return n&&r?r.format(Math.floor(o/n)):e.now}var W=E`
:host { font-size: var(--chatfold-list-font-size, 14px); line-height: 1.5; }
nav { display: flex; flex: 1 1 auto; flex-direction: column; min-height: 0; }
.bar { display: flex; flex: none; align-items: center; gap: 6px; padding: 8px; }
.search { position: relative; flex: 1; min-width: 0; }
.search .icon { position: absolute; inset-block: 0; inset-inline-start: 10px; margin: auto; color: var(--_muted); pointer-events: none; }
.field { width: 100%; height: 36px; padding: 0 10px; border: 1px solid var(--_border); border-radius: 10px; }
.search .field { padding-inline-start: 32px; }
.bar .icon-button { width: 36px; height: 36px; border: 1px solid var(--_border); border-radius: 10px; }

/* The basis is the list's height in a parent that has none, where it would else load every page. */
.scroller { flex: 1 1 600px; min-height: 0; padding: 0 8px 8px; overflow-y: auto; overscroll-behavior: contain; contain: size; }
ul { margin: 0; padding: 0; list-style: none; }
li {
  position: relative; display: flex; align-items: center; margin-bottom: 2px; border-radius: 10px;
  content-visibility: auto; contain-intrinsic-size: auto 58px;
}
li:hover, li:has([aria-current], .question) { background: var(--_hover); }
.row {
  display: grid; flex: 1; grid-template-columns: minmax(0, 1fr) auto auto; align-items: center; gap: 1px 6px;
  min-width: 0; padding: 8px 10px; border-radius: inherit; color: inherit; text-align: start; text-decoration: none;
}
.title, .preview { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; text-align: match-parent; text-align: -webkit-match-parent; }
.title { font-weight: 500; }
.preview { grid-column: 1 / -1; color: var(--_muted); font-size: 0.93em; }
time { grid-column: 3; color: var(--_muted); font-size: 0.86em; }

/* The three differ in shape too, for those who cannot tell their colours apart. */
.activity { width: 9px; height: 9px; border-radius: 50%; background: var(--_tone); forced-color-adjust: none; }
.activity.working { border: 2px solid var(--_tone); border-top-color: transparent; background: none; width: 11px; height: 11px; animation: turn 1s linear infinite; }
.activity.danger { width: 8px; height: 8px; border-radius: 1px; rotate: 45deg; }
@keyframes turn { to { rotate: 1turn; } }

.tools { position: absolute; inset-inline-end: 4px; bottom: 3px; display: flex; opacity: 0; }
.tools .icon { width: 14px; height: 14px; }
li:is(:hover, :focus-within) .tools { opacity: 1; }
li:is(:hover, :focus-within):has(.tools) .preview { margin-inline-end: 54px; }

.question { display: grid; flex: 1; grid-template-columns: minmax(0, 1fr); gap: 8px; min-width: 0; margin: 0; padding: 8px 10px; overflow-wrap: anywhere; }
.question .field { background: var(--_background); }
.answers { display: flex; justify-content: end; gap: 6px; }
.answers button { min-height: 30px; padding: 0 12px; border-radius: 8px; font-weight: 500; }
.answers .primary { outline-offset: 2px; background: var(--_tone, var(--_accent)); color: light-dark(#fff, #1a1a1d); }
.more { width: 100%; padding: 8px 10px; border-radius: 10px; color: var(--_muted); text-align: start; }
.more:hover { background: var(--_hover); }
.note, .problem { flex: none; margin: 0; color: var(--_muted); font-size: 0.93em; overflow-wrap: anywhere; }
:is(.note, .problem):not(:empty) { padding: 4px 18px 8px; }
.problem { color: var(--_danger); }

@media (hover: none) {
  .row { padding-block: 10px; }
  .tools { bottom: 0; opacity: 1; }
  .tools .icon-button { width: 36px; height: 34px; }
  ul li:has(.tools) .row .preview { margin-inline-end: 68px; }
}
/* A phone zooms in on a field with smaller text. */
@media (pointer: coarse) { .field { font-size: 16px; } .answers button { min-height: 36px; } }
`;var j={chats:"Chats",search:"Search chats",create:"New chat",untitled:i=>`Chat ${i}`,noPreview:"No messages yet",now:"now",working:"Working",waiting:"Waiting for an answer",failed:"Failed",rename:"Rename",renameChat:i=>`Rename ${i}`,titleField:"Title",delete:"Delete",deleteChat:i=>`Delete ${i}`,confirmDelete:i=>`Delete \u201C${i}\u201D for good?`,cancel:"Cancel",actionFailed:"That didn't work. Try again.",loading:"Loading\u2026",more:"Show older chats",empty:"No chats yet",noMatches:"No chats match",offline:"Offline, reconnecting",refused:"These chats can't be shown. Try signing in again."};function y(i){let e=Object.entries(i??{}).filter(([,t])=>t!=null);return{...j,...Object.fromEntries(e)}}var Y=150,I=6e4,X=200,J=2e3,w=class extends S{static styles=[O,W];static properties={url:{},token:{},owner:{},workflow:{},href:{},action:{},editable:{type:Boolean},persist:{},words:{attribute:!1}};#e;#i=y(void 0);#t;#r;#o="";#s=!1;#n=!1;#f;#m;#a;#l;get state(){return this.#e?.state??k}connectedCallback(){super.connectedCallback(),this.#m=setInterval(()=>this.requestUpdate(),I),this.#a=new ResizeObserver(()=>this.#d()),this.#a.observe(this),this.requestUpdate()}disconnectedCallback(){super.disconnectedCallback(),clearInterval(this.#m),this.#a?.disconnect(),this.#w()}willUpdate(e){e.has("words")&&(this.#i=y(this.words)),e.has("workflow")&&(this.#n=!0);let t=typeof this.token=="function"&&typeof e.get("token")=="function";(e.has("token")&&(!t||this.state.error!==null)||["url","owner","persist"].some(s=>e.has(s)))&&this.#w();try{!this.#e&&this.token&&this.isConnected&&this.#v(this.token)}catch(s){this.#o=s.message}let n=this.shadowRoot?.activeElement,r=this.#c().findIndex(s=>n&&s.contains(n));this.#l=n&&r>=0?{element:n,index:r}:void 0}#v(e){this.#e=new T({url:this.url||void 0,owner:this.owner||void 0,token:typeof e=="function"?()=>typeof this.token=="function"?this.token():e():e,persist:String(this.persist)!=="false",action:t=>x(this.action,t)}),this.#e.search(this.renderRoot.querySelector(".search input")?.value??""),this.#e.subscribe(t=>{this.requestUpdate(),this.#p("list-state",t)})}#w(){let e=this.#e;this.#e=void 0,this.#t=void 0,this.#o="",e?.close()}render(){let e=this.#i,{chats:t,hasMore:o}=this.state,n=!!(this.action||this.editable),s=[this.#r,Number(this.workflow)].find(a=>t.some(c=>c.id===a))??t[0]?.id,d=a=>this.#x(a,a.id===s,n);return l`<nav aria-label=${e.chats}>
      <div class="bar">
        <div class="search">${m(R)}<input type="search" class="field" dir="auto" autocomplete="off"
          aria-label=${e.search} placeholder=${e.search} @input=${this.#$} @keydown=${this.#T}></div>
        ${n?l`<button type="button" class="icon-button" aria-label=${e.create} title=${e.create}
                @click=${this.#R}>${m(M)}</button>`:h}
      </div>
      <p class="problem" role="alert">${this.#o||h}</p>
      <p class="note" role="status">${this.#k()??h}</p>
      <div class="scroller" @scroll=${this.#d}>
        <ul @keydown=${this.#S} @focusin=${this.#E}>${D(t,({id:a})=>a,d)}</ul>
        ${o?l`<button type="button" class="more" @click=${()=>this.#e?.more()}>${e.more}</button>`:h}
      </div>
    </nav>`}#x(e,t,o){let{id:n}=e,r=this.#i,s=this.#t?.id===n?this.#t.mode:"shown",d=this.href?.replaceAll("{workflow}",String(n)),a=String(this.workflow)===String(n),c={chat:e,words:r,mode:s,href:d,isOpen:a,isTabStop:t,hasActions:o},p=()=>N({...c,open:f=>this.#L(f,n),enter:f=>this.#b(n,f),rename:f=>{this.#M(e,f)},delete:()=>{this.#C(n)}}),u=Math.floor(Date.now()/I);return l`<li data-workflow=${n}>${_([...Object.values(c),u],p)}</li>`}#k(){let{chats:e,connection:t,error:o,loading:n,search:r}=this.state,s=this.#i;if(o)return s.refused;if(t==="offline")return s.offline;if(!(e.length>0))return n?this.#e&&s.loading:r?s.noMatches:s.empty}updated(){if(this.#l&&!this.shadowRoot?.activeElement){let{element:e,index:t}=this.#l,o=this.#c(),r=(this.#h(this.#r)??o[t]??o.at(-1))?.querySelector("[data-focus], .row")??this.renderRoot.querySelector(".search input");(e.isConnected?e:r).focus({preventScroll:!0})}this.#d()}#d(){let e=this.renderRoot?.querySelector(".scroller");if(!e?.clientHeight)return;let{chats:t,loading:o,hasMore:n}=this.state,r=this.#n?this.#h(this.workflow):void 0;r&&Q(e,r);let s=!!this.workflow&&!r&&n&&t.length<J;o||(this.#n&&=s);let d=e.scrollHeight-e.scrollTop-e.clientHeight<X;(this.#n||d)&&this.#e?.more()}#c(){return[...this.renderRoot?.querySelectorAll("li")??[]]}#h(e){return this.renderRoot.querySelector(`li[data-workflow="${Number(e)}"]`)??void 0}#$({target:e}){clearTimeout(this.#f),this.#f=setTimeout(()=>{this.#e?.search(e.value),this.renderRoot.querySelector(".scroller")?.scrollTo(0,0)},Y)}#T(e){e.key!=="ArrowDown"||e.isComposing||(e.preventDefault(),this.renderRoot.querySelector(".row")?.focus())}#E({target:e}){this.#r=Number(e.closest("li")?.dataset.workflow),this.requestUpdate()}#S(e){let{key:t,target:o}=e,n=o.closest("li"),r=Number(n?.dataset.workflow);if(!n||e.isComposing||e.altKey||e.ctrlKey||e.metaKey)return;let s=this.#c(),d=s.indexOf(n),a=u=>()=>s[u]?.querySelector("[data-focus], .row")?.focus(),c=u=>this.action||this.editable?()=>this.#b(r,u):void 0,p=this.#t?.id===r?{Escape:c("shown")}:{ArrowUp:a(d-1),ArrowDown:a(d+1),Home:a(0),End:a(s.length-1),F2:c("renaming"),Delete:c("deleting")};p[t]&&(e.preventDefault(),p[t]())}#L(e,t){this.href&&(e.ctrlKey||e.metaKey||e.shiftKey||e.altKey)||this.#g(t)||e.preventDefault()}#g(e){let t=this.#p("select",{workflow:e});return t&&(this.workflow=e),t}#b(e,t){this.#t=t==="shown"?void 0:{id:e,mode:t},this.#o="",this.requestUpdate(),this.updateComplete.then(()=>{let o=this.#h(e)?.querySelector("[data-focus], .row");o?.focus(),o?.closest("li")?.scrollIntoView({block:"nearest"}),o instanceof HTMLInputElement&&o.select()})}#R(){this.#u({type:"create"},async e=>{let t=await e.create(),o=this.renderRoot.querySelector(".search input");o&&(o.value=""),e.search(""),this.#g(t)&&this.href&&location.assign(this.href.replaceAll("{workflow}",String(t)))})}async#M({id:e,title:t},o){let n={type:"rename",workflow:e,title:o};(o===t||await this.#u(n,r=>r.rename(e,o)))&&this.#y(e)}async#C(e){await this.#u({type:"delete",workflow:e},t=>t.delete(e))&&this.#y(e)}#y(e){this.#t?.id===e&&(this.#t=void 0),this.requestUpdate()}async#u({type:e,...t},o){if(this.#s||!this.#e)return!1;if(!this.#p(e,t)||!this.action)return!0;this.#s=!0,this.#o="",this.requestUpdate();try{await o(this.#e)}catch(n){this.#o=n instanceof v&&n.message||this.#i.actionFailed}return this.#s=!1,this.requestUpdate(),!this.#o}#p(e,t){let o={detail:t,bubbles:!0,composed:!0,cancelable:!0};return this.dispatchEvent(new CustomEvent(`chatfold-${e}`,o))}};function Q(i,e){let t=i.getBoundingClientRect(),{top:o,bottom:n,height:r}=e.getBoundingClientRect();(o<t.top||n>t.bottom)&&(i.scrollTop+=o-t.top-(t.height-r)/2)}customElements.get("chatfold-list")||customElements.define("chatfold-list",w);export{w as ChatfoldList};
