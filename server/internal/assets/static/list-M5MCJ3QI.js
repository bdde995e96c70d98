import{b as a,c as b}from"./chunk-7HKDOQ2R.js";import"./chunk-CZE6OEKS.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
