/** What the panel says around the messages. */
export const PANEL_WORDS = {
  search: "Search",
};
