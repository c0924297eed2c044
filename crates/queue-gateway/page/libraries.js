/* Made by `npm run bundle` from libraries.ts. It holds lit-html, under this licence:

BSD 3-Clause License

Copyright (c) 2017 Google LLC. All rights reserved.

Redistribution and use in source and binary forms, with or without
modification, are permitted provided that the following conditions are met:

1. Redistributions of source code must retain the above copyright notice, this
   list of conditions and the following disclaimer.

2. Redistributions in binary form must reproduce the above copyright notice,
   this list of conditions and the following disclaimer in the documentation
   and/or other materials provided with the distribution.

3. Neither the name of the copyright holder nor the names of its
   contributors may be used to endorse or promote products derived from
   this software without specific prior written permission.

THIS SOFTWARE IS PROVIDED BY THE COPYRIGHT HOLDERS AND CONTRIBUTORS "AS IS"
AND ANY EXPRESS OR IMPLIED WARRANTIES, INCLUDING, BUT NOT LIMITED TO, THE
IMPLIED WARRANTIES OF MERCHANTABILITY AND FITNESS FOR A PARTICULAR PURPOSE ARE
DISCLAIMED. IN NO EVENT SHALL THE COPYRIGHT HOLDER OR CONTRIBUTORS BE LIABLE
FOR ANY DIRECT, INDIRECT, INCIDENTAL, SPECIAL, EXEMPLARY, OR CONSEQUENTIAL
DAMAGES (INCLUDING, BUT NOT LIMITED TO, PROCUREMENT OF SUBSTITUTE GOODS OR
SERVICES; LOSS OF USE, DATA, OR PROFITS; OR BUSINESS INTERRUPTION) HOWEVER
CAUSED AND ON ANY THEORY OF LIABILITY, WHETHER IN CONTRACT, STRICT LIABILITY,
OR TORT (INCLUDING NEGLIGENCE OR OTHERWISE) ARISING IN ANY WAY OUT OF THE USE
OF THIS SOFTWARE, EVEN IF ADVISED OF THE POSSIBILITY OF SUCH DAMAGE.
*/
var Ie=Object.defineProperty;var l=(n,e)=>Ie(n,"name",{value:e,configurable:!0});var Z=globalThis,ce=l(n=>n,"i"),H=Z.trustedTypes,pe=H?H.createPolicy("lit-html",{createHTML:l(n=>n,"createHTML")}):void 0,
ee="$lit$",w=`lit$${Math.random().toFixed(9).slice(2)}$`,te="?"+w,Oe=`<${te}>`,M=document,O=l(()=>M.createComment(""),"c"),
N=l(n=>n===null||typeof n!="object"&&typeof n!="function","a"),re=Array.isArray,ye=l(n=>re(n)||typeof n?.[Symbol.iterator]==
"function","d"),J=`[ 	
\f\r]`,I=/<(?:(!--|\/[^a-zA-Z])|(\/?[a-zA-Z][^>\s]*)|(\/?$))/g,de=/-->/g,me=/>/g,$=RegExp(`>|${J}(?:([^\\s"'>=/]+)(${J}*\
=${J}*(?:[^ 	
\f\r"'\`<>=]|("|')|))|$)`,"g"),he=/'/g,ge=/"/g,be=/^(?:script|style|textarea|title)$/i,ne=l(n=>(e,...t)=>({_$litType$:n,
strings:e,values:t}),"x"),Ne=ne(1),st=ne(2),it=ne(3),b=Symbol.for("lit-noChange"),h=Symbol.for("lit-nothing"),fe=new WeakMap,
T=M.createTreeWalker(M,129);function xe(n,e){if(!re(n)||!n.hasOwnProperty("raw"))throw Error("invalid template strings a\
rray");return pe!==void 0?pe.createHTML(e):e}l(xe,"V");var ve=l((n,e)=>{let t=n.length-1,r=[],s,i=e===2?"<svg>":e===3?"<\
math>":"",o=I;for(let c=0;c<t;c++){let a=n[c],d,g,u=-1,m=0;for(;m<a.length&&(o.lastIndex=m,g=o.exec(a),g!==null);)m=o.lastIndex,
o===I?g[1]==="!--"?o=de:g[1]!==void 0?o=me:g[2]!==void 0?(be.test(g[2])&&(s=RegExp("</"+g[2],"g")),o=$):g[3]!==void 0&&(o=
$):o===$?g[0]===">"?(o=s??I,u=-1):g[1]===void 0?u=-2:(u=o.lastIndex-g[2].length,d=g[1],o=g[3]===void 0?$:g[3]==='"'?ge:he):
o===ge||o===he?o=$:o===de||o===me?o=I:(o=$,s=void 0);let p=o===$&&n[c+1].startsWith("/>")?" ":"";i+=o===I?a+Oe:u>=0?(r.push(
d),a.slice(0,u)+ee+a.slice(u)+w+p):a+w+(u===-2?c:p)}return[xe(n,i+(n[t]||"<?>")+(e===2?"</svg>":e===3?"</math>":"")),r]},
"N"),P=class n{static{l(this,"S")}constructor({strings:e,_$litType$:t},r){let s;this.parts=[];let i=0,o=0,c=e.length-1,a=this.
parts,[d,g]=ve(e,t);if(this.el=n.createElement(d,r),T.currentNode=this.el.content,t===2||t===3){let u=this.el.content.firstChild;
u.replaceWith(...u.childNodes)}for(;(s=T.nextNode())!==null&&a.length<c;){if(s.nodeType===1){if(s.hasAttributes())for(let u of s.
getAttributeNames())if(u.endsWith(ee)){let m=g[o++],p=s.getAttribute(u).split(w),f=/([.?@])?(.*)/.exec(m);a.push({type:1,
index:i,name:f[2],strings:p,ctor:f[1]==="."?B:f[1]==="?"?U:f[1]==="@"?j:k}),s.removeAttribute(u)}else u.startsWith(w)&&(a.
push({type:6,index:i}),s.removeAttribute(u));if(be.test(s.tagName)){let u=s.textContent.split(w),m=u.length-1;if(m>0){s.
textContent=H?H.emptyScript:"";for(let p=0;p<m;p++)s.append(u[p],O()),T.nextNode(),a.push({type:2,index:++i});s.append(u[m],
O())}}}else if(s.nodeType===8)if(s.data===te)a.push({type:2,index:i});else{let u=-1;for(;(u=s.data.indexOf(w,u+1))!==-1;)
a.push({type:7,index:i}),u+=w.length-1}i++}}static createElement(e,t){let r=M.createElement("template");return r.innerHTML=
e,r}};function S(n,e,t=n,r){if(e===b)return e;let s=r!==void 0?t._$Co?.[r]:t._$Cl,i=N(e)?void 0:e._$litDirective$;return s?.
constructor!==i&&(s?._$AO?.(!1),i===void 0?s=void 0:(s=new i(n),s._$AT(n,t,r)),r!==void 0?(t._$Co??=[])[r]=s:t._$Cl=s),s!==
void 0&&(e=S(n,s._$AS(n,e.values),s,r)),e}l(S,"M");var F=class{static{l(this,"R")}constructor(e,t){this._$AV=[],this._$AN=
void 0,this._$AD=e,this._$AM=t}get parentNode(){return this._$AM.parentNode}get _$AU(){return this._$AM._$AU}u(e){let{el:{
content:t},parts:r}=this._$AD,s=(e?.creationScope??M).importNode(t,!0);T.currentNode=s;let i=T.nextNode(),o=0,c=0,a=r[0];
for(;a!==void 0;){if(o===a.index){let d;a.type===2?d=new E(i,i.nextSibling,this,e):a.type===1?d=new a.ctor(i,a.name,a.strings,
this,e):a.type===6&&(d=new V(i,this,e)),this._$AV.push(d),a=r[++c]}o!==a?.index&&(i=T.nextNode(),o++)}return T.currentNode=
M,s}p(e){let t=0;for(let r of this._$AV)r!==void 0&&(r.strings!==void 0?(r._$AI(e,r,t),t+=r.strings.length-2):r._$AI(e[t])),
t++}},E=class n{static{l(this,"k")}get _$AU(){return this._$AM?._$AU??this._$Cv}constructor(e,t,r,s){this.type=2,this._$AH=
h,this._$AN=void 0,this._$AA=e,this._$AB=t,this._$AM=r,this.options=s,this._$Cv=s?.isConnected??!0}get parentNode(){let e=this.
_$AA.parentNode,t=this._$AM;return t!==void 0&&e?.nodeType===11&&(e=t.parentNode),e}get startNode(){return this._$AA}get endNode(){
return this._$AB}_$AI(e,t=this){e=S(this,e,t),N(e)?e===h||e==null||e===""?(this._$AH!==h&&this._$AR(),this._$AH=h):e!==this.
_$AH&&e!==b&&this._(e):e._$litType$!==void 0?this.$(e):e.nodeType!==void 0?this.T(e):ye(e)?this.k(e):this._(e)}O(e){return this.
_$AA.parentNode.insertBefore(e,this._$AB)}T(e){this._$AH!==e&&(this._$AR(),this._$AH=this.O(e))}_(e){this._$AH!==h&&N(this.
_$AH)?this._$AA.nextSibling.data=e:this.T(M.createTextNode(e)),this._$AH=e}$(e){let{values:t,_$litType$:r}=e,s=typeof r==
"number"?this._$AC(e):(r.el===void 0&&(r.el=P.createElement(xe(r.h,r.h[0]),this.options)),r);if(this._$AH?._$AD===s)this.
_$AH.p(t);else{let i=new F(s,this),o=i.u(this.options);i.p(t),this.T(o),this._$AH=i}}_$AC(e){let t=fe.get(e.strings);return t===
void 0&&fe.set(e.strings,t=new P(e)),t}k(e){re(this._$AH)||(this._$AH=[],this._$AR());let t=this._$AH,r,s=0;for(let i of e)
s===t.length?t.push(r=new n(this.O(O()),this.O(O()),this,this.options)):r=t[s],r._$AI(i),s++;s<t.length&&(this._$AR(r&&r.
_$AB.nextSibling,s),t.length=s)}_$AR(e=this._$AA.nextSibling,t){for(this._$AP?.(!1,!0,t);e!==this._$AB;){let r=ce(e).nextSibling;
ce(e).remove(),e=r}}setConnected(e){this._$AM===void 0&&(this._$Cv=e,this._$AP?.(e))}},k=class{static{l(this,"H")}get tagName(){
return this.element.tagName}get _$AU(){return this._$AM._$AU}constructor(e,t,r,s,i){this.type=1,this._$AH=h,this._$AN=void 0,
this.element=e,this.name=t,this._$AM=s,this.options=i,r.length>2||r[0]!==""||r[1]!==""?(this._$AH=Array(r.length-1).fill(
new String),this.strings=r):this._$AH=h}_$AI(e,t=this,r,s){let i=this.strings,o=!1;if(i===void 0)e=S(this,e,t,0),o=!N(e)||
e!==this._$AH&&e!==b,o&&(this._$AH=e);else{let c=e,a,d;for(e=i[0],a=0;a<i.length-1;a++)d=S(this,c[r+a],t,a),d===b&&(d=this.
_$AH[a]),o||=!N(d)||d!==this._$AH[a],d===h?e=h:e!==h&&(e+=(d??"")+i[a+1]),this._$AH[a]=d}o&&!s&&this.j(e)}j(e){e===h?this.
element.removeAttribute(this.name):this.element.setAttribute(this.name,e??"")}},B=class extends k{static{l(this,"I")}constructor(){
super(...arguments),this.type=3}j(e){this.element[this.name]=e===h?void 0:e}},U=class extends k{static{l(this,"L")}constructor(){
super(...arguments),this.type=4}j(e){this.element.toggleAttribute(this.name,!!e&&e!==h)}},j=class extends k{static{l(this,
"z")}constructor(e,t,r,s,i){super(e,t,r,s,i),this.type=5}_$AI(e,t=this){if((e=S(this,e,t,0)??h)===b)return;let r=this._$AH,
s=e===h&&r!==h||e.capture!==r.capture||e.once!==r.once||e.passive!==r.passive,i=e!==h&&(r===h||s);s&&this.element.removeEventListener(
this.name,this,r),i&&this.element.addEventListener(this.name,this,e),this._$AH=e}handleEvent(e){typeof this._$AH=="funct\
ion"?this._$AH.call(this.options?.host??this.element,e):this._$AH.handleEvent(e)}},V=class{static{l(this,"Z")}constructor(e,t,r){
this.element=e,this.type=6,this._$AN=void 0,this._$AM=t,this.options=r}get _$AU(){return this._$AM._$AU}_$AI(e){S(this,e)}},
we={M:ee,P:w,A:te,C:1,L:ve,R:F,D:ye,V:S,I:E,H:k,N:U,U:j,B,F:V},Pe=Z.litHtmlPolyfillSupport;Pe?.(P,E),(Z.litHtmlVersions??=
[]).push("3.3.3");var Le=l((n,e,t)=>{let r=t?.renderBefore??e,s=r._$litPart$;if(s===void 0){let i=t?.renderBefore??null;
r._$litPart$=s=new E(e.insertBefore(O(),i),i,void 0,t??{})}return s._$AI(n),s},"D");var A={ATTRIBUTE:1,CHILD:2,PROPERTY:3,BOOLEAN_ATTRIBUTE:4,EVENT:5,ELEMENT:6},W=l(n=>(...e)=>({_$litDirective$:n,values:e}),
"e"),R=class{static{l(this,"i")}constructor(e){}get _$AU(){return this._$AM._$AU}_$AT(e,t,r){this._$Ct=e,this._$AM=t,this.
_$Ci=r}_$AS(e,t){return this.update(e,t)}update(e,t){return this.render(...t)}};var{I:Ke}=we,Ae=l(n=>n,"i");var $e=l(n=>n.strings===void 0,"r"),_e=l(()=>document.createComment(""),"s"),C=l((n,e,t)=>{let r=n._$AA.parentNode,s=e===
void 0?n._$AB:e._$AA;if(t===void 0){let i=r.insertBefore(_e(),s),o=r.insertBefore(_e(),s);t=new Ke(i,o,n,n.options)}else{
let i=t._$AB.nextSibling,o=t._$AM,c=o!==n;if(c){let a;t._$AQ?.(n),t._$AM=n,t._$AP!==void 0&&(a=n._$AU)!==o._$AU&&t._$AP(
a)}if(i!==s||c){let a=t._$AA;for(;a!==i;){let d=Ae(a).nextSibling;Ae(r).insertBefore(a,s),a=d}}}return t},"v"),_=l((n,e,t=n)=>(n.
_$AI(e,t),n),"u"),De={},Q=l((n,e=De)=>n._$AH=e,"p"),Te=l(n=>n._$AH,"M"),q=l(n=>{n._$AR(),n._$AA.remove()},"h");var He=W(class extends R{constructor(n){if(super(n),n.type!==A.PROPERTY&&n.type!==A.ATTRIBUTE&&n.type!==A.BOOLEAN_ATTRIBUTE)
throw Error("The `live` directive is not allowed on child or event bindings");if(!$e(n))throw Error("`live` bindings can\
 only contain a single expression")}render(n){return n}update(n,[e]){if(e===b||e===h)return e;let t=n.element,r=n.name;if(n.
type===A.PROPERTY){if(e===t[r])return b}else if(n.type===A.BOOLEAN_ATTRIBUTE){if(!!e===t.hasAttribute(r))return b}else if(n.
type===A.ATTRIBUTE&&t.getAttribute(r)===e+"")return b;return Q(n),e}});var Me=l((n,e,t)=>{let r=new Map;for(let s=e;s<=t;s++)r.set(n[s],s);return r},"u"),Fe=W(class extends R{constructor(n){if(super(
n),n.type!==A.CHILD)throw Error("repeat() can only be used in text expressions")}dt(n,e,t){let r;t===void 0?t=e:e!==void 0&&
(r=e);let s=[],i=[],o=0;for(let c of n)s[o]=r?r(c,o):o,i[o]=t(c,o),o++;return{values:i,keys:s}}render(n,e,t){return this.
dt(n,e,t).values}update(n,[e,t,r]){let s=Te(n),{values:i,keys:o}=this.dt(e,t,r);if(!Array.isArray(s))return this.ut=o,i;
let c=this.ut??=[],a=[],d,g,u=0,m=s.length-1,p=0,f=i.length-1;for(;u<=m&&p<=f;)if(s[u]===null)u++;else if(s[m]===null)m--;else if(c[u]===
o[p])a[p]=_(s[u],i[p]),u++,p++;else if(c[m]===o[f])a[f]=_(s[m],i[f]),m--,f--;else if(c[u]===o[f])a[f]=_(s[u],i[f]),C(n,a[f+
1],s[u]),u++,f--;else if(c[m]===o[p])a[p]=_(s[m],i[p]),C(n,s[u],s[m]),m--,p++;else if(d===void 0&&(d=Me(o,p,f),g=Me(c,u,
m)),d.has(c[u]))if(d.has(c[m])){let v=g.get(o[p]),G=v!==void 0?s[v]:null;if(G===null){let ue=C(n,s[u]);_(ue,i[p]),a[p]=ue}else
a[p]=_(G,i[p]),C(n,s[u],G),s[v]=null;p++}else q(s[m]),m--;else q(s[u]),u++;for(;p<=f;){let v=C(n,a[f+1]);_(v,i[p]),a[p++]=
v}for(;u<=m;){let v=s[u++];v!==null&&q(v)}return this.ut=o,Q(n,a),b}});var y=class extends Error{constructor(t,r,s=!1){super(t);this.reason=r;this.inDoubt=s;this.name=new.target.name}reason;inDoubt;static{
l(this,"QueueError")}},L=class extends y{static{l(this,"Denied")}},se=class extends y{static{l(this,"NotFound")}},K=class extends y{static{
l(this,"Refused")}},x=class extends y{static{l(this,"Unavailable")}};var Be=new Set(["unavailable","shutdown","store","busy"]),Ue={[-32001]:L,[-32002]:se,[-32003]:K};function z({code:n,message:e,
data:t}){let r=Be.has(t.reason)?x:Ue[n]??y;return new r(e,t.reason,t.inDoubt)}l(z,"fromWire");function Se(n){return new n.
constructor(n.message,n.reason,!0)}l(Se,"inDoubt");var ie=class extends Error{static{l(this,"LeaderLoading")}},oe=5e3,ae=1e3,je=20,ke=1008,Ve=new Set([1002,ke,1009]),We=l(
n=>new Promise(e=>setTimeout(e,n)),"sleep"),Y=class{constructor(e,t,r,s){this.dial=e;this.urls=t;this.token=r;this.events=
s;this.#o()}dial;urls;token;events;static{l(this,"Link")}socket;maxBackoffMs=ae;#e=!1;dropSocket(){this.socket?.sendsCloseFrame&&
this.events.beforeCloseFrame(),this.socket?.drop()}close(e){this.#e||(this.#e=!0,this.events.end(e),this.dropSocket())}async#o(){
for(let e=0,t=0;!this.#e;e++){let[r,s]=[this.urls[e%this.urls.length],performance.now()],i;try{i=await this.#r(r),t=0}catch(o){
if(o instanceof y)return this.close(o);o instanceof ie&&this.events.leaderLoading(s),i=(o instanceof AggregateError?o.errors[0]:
o).message,t++}this.events.disconnect(`${r}: ${i}`),await We(Math.min(je*2**t,this.maxBackoffMs)*(.5+Math.random()/2))}}async#r(e){
let t=Promise.withResolvers(),r=await this.dial(e,this.token,{message:this.events.message,close:l((o,c)=>t.resolve([o,c]),
"close")});this.#e?r.drop():(this.socket=r,this.events.open());let[s,i]=await t.promise;if(this.socket=void 0,!Ve.has(s))
return i||"the connection was lost";throw s===ke?new L(i,"denied"):new x(i,"closed")}};var Qe=l(async(n,e,t)=>{let r=encodeURIComponent(e).replace(/[()]/g,a=>a==="("?"%28":"%29"),s=new WebSocket(`${n.replace(
/^http/i,"ws")}/ws`,["queue",`bearer.${r}`]),i=setTimeout(()=>s.close(),oe),o=await new Promise(a=>{s.onopen=()=>a(!0),s.
onclose=()=>a(!1)});if(clearTimeout(i),!o)throw await qe(n,e);return s.onmessage=({data:a})=>t.message(a),s.onclose=({code:a,
reason:d})=>t.close(a,d),{send:l(a=>s.send(a),"send"),drop:l(()=>{s.onmessage=s.onclose=null,s.close(),t.close(1006,"")},
"drop"),sendsCloseFrame:!0}},"dial");async function qe(n,e){let t={method:"POST",body:"[]",headers:{authorization:`Beare\
r ${e}`}},r=await fetch(`${n}/rpc`,{...t,signal:AbortSignal.timeout(oe)}).catch(()=>{});return r?.status===401||r?.status===
403?z((await r.json()).error):new Error("it cannot be reached, or lacks --allow-origin for this site")}l(qe,"whyNot");var X=class{constructor(e,t){this.sendProbe=e;this.onTimeout=t}sendProbe;onTimeout;static{l(this,"Heartbeat")}#e=3e3;#o=!1;#r;#n=!1;#s=0;#t=2;configure(e,t){
this.#o=t,e!==this.#e&&(this.#e=e,this.#r&&this.start())}start(){this.stop(),this.#s=0,this.#n=!1,this.#r=setInterval(()=>this.#i(),
this.#e)}stop(){clearInterval(this.#r),this.#r=void 0}recordMessage(){this.#n&&this.#s<2&&(this.#t=2),this.#n=!1,this.#s=
-1}#i(){++this.#s>=this.#t?(this.#t=Math.min(2*this.#t,16),this.stop(),this.onTimeout()):(this.#o||this.#s===1)&&(this.#n=
!0,this.sendProbe())}};var Ee=(4<<20)-1024;function Re(n){if(n.length*3>Ee&&new Blob([n]).size>Ee)throw new K("a call may have 4 MiB at most","limit");return n}l(Re,
"checkSize");var Ce={"server.info":"reads","rpc.discover":"reads","chat.send":"keyed","chat.sendMany":"keyed","chat.wait":"reads","ch\
at.replies":"keyed","chat.abort":"never","chat.typing":"always","sessions.list":"reads","sessions.settings":"always","se\
ssions.hold":"always","sessions.resume":"always","queue.list":"reads","queue.edit":"never","queue.remove":"never","queue\
.front":"never","queue.steer":"never","tasks.list":"reads","tasks.cancel":"never","questions.list":"reads","interrupted.\
list":"reads","interrupted.retry":"never","interrupted.discard":"never","events.subscribe":"always","events.unsubscribe":"\
always","events.select":"always","replies.take":"always","replies.withdraw":"always","replies.renew":"always","replies.a\
ck":"always","replies.fail":"never","replies.list":"reads","replies.retry":"never","replies.discard":"never","worker.tak\
e":"keyed","worker.takeMany":"keyed","worker.withdraw":"always","worker.release":"always","worker.seam":"keyed","worker.\
progress":"never","worker.watch":"always","worker.renew":"always","worker.say":"keyed","worker.ask":"keyed","worker.chil\
d":"keyed","worker.cancel":"always","worker.memo":"always","worker.finish":"always","worker.finishMany":"always","sessio\
ns.reset":"never","runs.list":"reads","lanes.list":"reads","lanes.set":"always","lanes.unpause":"always","settings.set":"\
always","owners.list":"reads","owners.clear":"never","tokens.create":"never","tokens.list":"reads","tokens.revoke":"neve\
r"};var Ye=200;var Xe={retryTimeoutMs:0},Ge=15e3,Je=5,Ze=30,le=class{constructor(e){this.target=e;this.#i=new Y(e.dial,e.urls,e.token,{
open:l(()=>this.#h(),"open"),message:l(t=>this.#g(JSON.parse(t)),"message"),disconnect:l(t=>this.#f(t),"disconnect"),end:l(
t=>this.#y(t),"end"),leaderLoading:l(t=>this.#t.forEach(r=>r.onLeaderLoading(t)),"leaderLoading"),beforeCloseFrame:l(()=>this.#t.
forEach(t=>t.onBeforeCloseFrame()),"beforeCloseFrame")})}target;static{l(this,"Connection")}onNotification=D;onOpen=D;onDisconnect=D;onEnd=D;#e=new Map;#o=0;#r;#n;#s=-1/0;#t=new Set;#i;#a=new X(
()=>this.#p(),()=>this.#i.dropSocket());get timeouts(){return this.#n}get isOpen(){return this.#i.socket!==void 0&&!this.
isEnded}get isEnded(){return this.#r!==void 0}async fetchTimeouts(e){let{timeouts:t,version:r}=await this.call("server.i\
nfo",{},e);if(!t)throw new y(`gateway ${r} reports no timeouts: upgrade it first`,"unsupported");let s=t.leaseMs!==this.#n?.
leaseMs;this.#n=t,s&&(this.#l(),this.#t.forEach(i=>i.onRenewalDue()))}addLeaseObserver(e){this.#t.add(e),this.#l()}removeLeaseObserver(e){
this.#t.delete(e),this.#l()}async call(e,t,r={}){let s=Ce[e],i=!!t.idempotencyKey,o=s==="keyed"?i:s!=="never";return this.
callWithJson(e,Re(JSON.stringify(t)),{isSafeToRepeat:o,...r})}async callForLeases(e,t,r){let s=-1/0;return{result:await this.
call(e,t,{...r,onResult:l(()=>s=this.#s,"onResult")}),confirmedAt:s}}callWithJson(e,t,r){return new Promise((s,i)=>{if(this.#r)
throw this.#r;r.signal?.throwIfAborted();let o=++this.#o,c=`{"jsonrpc":"2.0","id":${o},"method":${JSON.stringify(e)},"pa\
rams":${t}}`,a={...r,text:c,isInFlight:!1,sentAt:0,mayHaveActed:!1,resolve:s,reject:i};r.signal&&this.#m(r.signal,o,a),this.#e.
set(o,a),this.#u(a)})}close(){this.#i.close(new y("the client has been closed","closed"))}#l(){let e=this.#t.size>0,t=e?
this.timeouts.leaseMs:1/0;this.#a.configure(Math.min(t/Je,3e3),e),this.#i.maxBackoffMs=Math.min(t/Ze,ae)}#p(){this.fetchTimeouts(
Xe).catch(D)}#m(e,t,r){let{resolve:s,reject:i}=r,o=l(()=>this.#e.delete(t)&&i(e.reason),"abandon");e.addEventListener("a\
bort",o,{once:!0}),r.resolve=c=>(e.removeEventListener("abort",o),s(c)),r.reject=c=>(e.removeEventListener("abort",o),i(
c))}#u(e){e.isInFlight||!this.#i.socket||(e.isInFlight=!0,e.sentAt=performance.now(),this.#i.socket.send(e.text))}#h(){this.#a.
start(),this.#n&&this.#p(),this.#t.forEach(e=>e.onRenewalDue()),this.onOpen(),this.#e.forEach(e=>this.#u(e))}#g(e){if(this.#a.
recordMessage(),"method"in e)return this.onNotification(e);let{id:t,result:r,error:s}=e,i=this.#e.get(t);if(!i)return;if(!s)
return this.#e.delete(t),this.#s=Math.max(this.#s,i.sentAt),i.onResult?.(),i.resolve(r);let o=z(s);if(i.isInFlight=!1,!(o instanceof
x))return this.#c(t,i,o);performance.now()-i.sentAt>Ge&&(i.failingSince=void 0),this.#d(t,i,o),setTimeout(()=>this.#e.has(
t)&&this.#u(i),Ye)}#f(e){this.#a.stop(),this.onDisconnect();for(let[t,r]of this.#e)this.#d(t,r,new x(e,"unavailable",r.isInFlight))}#y(e){
this.#r=e,this.#a.stop();for(let[t,r]of this.#e)this.#c(t,r,r.isInFlight||r.mayHaveActed?Se(e):e);this.onEnd(e),this.#t.
forEach(t=>t.onEnd())}#d(e,t,r){let s=performance.now();(t.isInFlight||t.failingSince===void 0)&&(t.failingSince=s),t.isInFlight=
!1,t.mayHaveActed||=r.inDoubt,(s-t.failingSince>=(t.retryTimeoutMs??this.target.retryTimeoutMs)||t.mayHaveActed&&!t.isSafeToRepeat)&&
this.#c(e,t,new x(r.message,r.reason,t.mayHaveActed))}#c(e,t,r){this.#e.delete(e),t.reject(r)}};function D(){}l(D,"ignor\
e");var et=Array.from(crypto.getRandomValues(new Uint32Array(4)),n=>n.toString(36)).join(""),tt=0;function rt(){return`${et}\
-${++tt}`}l(rt,"newKey");export{le as Connection,y as QueueError,x as Unavailable,Qe as dial,Ne as html,He as live,rt as newKey,h as nothing,Le as render,
Fe as repeat};
