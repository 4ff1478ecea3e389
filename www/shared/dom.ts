// Builds the page from nodes and never from markup, so that users' text stays text.

export type Child = Node | string | false | null | undefined;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** Replaces an element's children, leaving out the absent ones. */
export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function byId<T extends HTMLElement>(id: string, kind: new () => T): T {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no ${kind.name} with the id ${id}.`);
  return element;
}

export function button(attributes: Record<string, string>, onClick: () => void, ...children: Child[]): HTMLElement {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** Marks one of a container's buttons as the chosen one, or none. */
export function press(container: Element, chosen?: Element): void {
  for (const child of container.querySelectorAll("button")) child.ariaPressed = String(child === chosen);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
