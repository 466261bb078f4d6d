// A message names an option as Python does, in backticks. The page names its control.

// The server adds each option's own.
export const LABELS = { prefix: "Output so far" };

// What stands in quotes is the user's own text. An apostrophe opens no quote.
const OPTION = /(?<!\w)'(?:\\.|[^'\\\n])*'(?!\w)|"(?:\\.|[^"\\\n])*"|“[^”]*”|`(\w+)(?:=([^`]+))?`/g;

export const worded = (message) =>
  message.replace(OPTION, (whole, keyword, value) => {
    if (!Object.hasOwn(LABELS, keyword)) return whole;
    const label = LABELS[keyword];
    if (!value || value === "True") return `“${label}”`;
    return value === "False" ? `“${label}” off` : `“${label}: ${value.replace(/^['"]|['"]$/g, "")}”`;
  });
