// What tests/support/slides.py measures in the page.
({
  // Each text in sight, with its size. A subscript or a formula counts by the size of its base.
  sizes: () => {
    const sizes = [],
      texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const add = (text, node, part) =>
      node.checkVisibility({ visibilityProperty: true }) &&
      sizes.push([text.trim().slice(0, 40), parseFloat(getComputedStyle(node, part).fontSize)]);
    while (texts.nextNode()) {
      const { data, parentElement: node } = texts.currentNode;
      if (data.trim()) add(data, node.closest(".katex") ?? node.closest("sub, sup")?.parentElement ?? node);
    }
    for (const node of document.querySelectorAll("input.value, select, textarea")) add(node.value, node);
    for (const node of document.querySelectorAll("[data-note]")) add(node.dataset.note, node, "::after");
    for (const { spec, drawing } of GibbsLab.page.figure.stage.panes.values()) {
      for (const model of spec.kind === "plot" ? drawing.document.all_models : []) {
        for (const [key, size] of Object.entries(model.attributes)) {
          const drawn =
            model.type === "Text" ? key === "text_font_size" : /^(major|axis)_label_text_font_size$/.test(key);
          if (drawn) sizes.push([`${spec.name}: ${model.type}.${key}`, parseFloat(size.value ?? size)]);
        }
      }
    }
    return sizes;
  },

  // What sticks out of the screen, or out of the column of words.
  cut: () => {
    const story = document.querySelector(".story"),
      column = story.getBoundingClientRect(),
      cut = [];
    for (const node of story.querySelectorAll("p, li, h3, .katex-base")) {
      for (const box of node.getClientRects()) {
        const here = box.left > column.left - 2 && box.left < column.right;
        if (here && (box.right > column.right + 3 || box.bottom > column.bottom + 8)) cut.push(node.textContent);
      }
    }
    for (const node of document.querySelectorAll("#lesson > h2, #forward, #view :is(.pane, .control, .sentence)")) {
      const box = node.getBoundingClientRect();
      if (box.right > innerWidth + 1 || box.bottom > innerHeight + 1) cut.push(node.textContent);
    }
    return cut;
  },

  // The scene's words that are in sight.
  words: () => {
    const story = document.querySelector(".story"),
      column = story.getBoundingClientRect();
    const here = (box) => box.width && box.left > column.left - 2 && box.left < column.right;
    const parts = [...story.querySelectorAll("p, h3, .display, li > button, .claims li")];
    return parts
      .filter((node) => [...node.getClientRects()].some(here))
      .map((node) => node.textContent)
      .join(" ");
  },
});
