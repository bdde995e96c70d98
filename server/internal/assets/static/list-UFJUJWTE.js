import{b as a,c as b}from"./chunk-5JJLNZXH.js";import"./chunk-3ASTP65G.js";export{b as ChatList,a as LONGEST_TITLE};
