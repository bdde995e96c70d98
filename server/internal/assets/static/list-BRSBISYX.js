import{b as a,c as b}from"./chunk-MLCY5OH3.js";import"./chunk-Z7OZMMTY.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
