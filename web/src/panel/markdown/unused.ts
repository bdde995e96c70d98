// The server's bundle gives markdown-it this in place of the packages `mdurl` and `punycode.js`. Only its two
// methods for links use them, and parser.ts replaces those.
export default {};
