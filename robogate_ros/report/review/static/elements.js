// Shared by the other scripts, which page.py joins into one module. Data reaches the document only
// as text nodes and attribute values.

const TOKEN = new URLSearchParams(location.search).get("token");

const getElement = (id) => document.getElementById(id);

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function createElement(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS(getElement("plots").namespaceURI, tag);
  return fillElement(element, attributes, children);
}

const formatIdentifier = (name) => name.replaceAll("_", " ");

function formatOutcome(outcome, failureMode) {
  if (!outcome) return "needs label";
  return failureMode ? `${outcome} (${formatIdentifier(failureMode)})` : outcome;
}

function buildUrl(path, parameters = {}) {
  return `${path}?${new URLSearchParams({ token: TOKEN, ...parameters })}`;
}

// Returns the parsed response, or throws an Error with the server's message. `body` makes it a POST.
async function requestJson(url, body) {
  let response;
  try {
    response = await fetch(url, body && { method: "POST", body: JSON.stringify(body) });
  } catch {
    throw new Error("The server does not answer. Run `robogate review` again, and open its URL.");
  }
  const value = await response.json();
  if (!response.ok) throw new Error(value.error);
  return value;
}
