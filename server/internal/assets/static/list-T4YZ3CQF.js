/*! See licenses.txt */
import{b as a,c as b}from"./chunk-6II5ANEC.js";import"./chunk-OYTCOS2B.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
