// Each tag's cut-off, with the images on either side of it.

const N_BESIDE_CUTOFF = 6;

function tagExample(tag, place) {
  const pair = pairs.get(tag.rows[place]);
  const thumbnail = made("div", { className: "thumbnail", role: "img", title: pair.text ?? pair.id });
  const item = made("li");
  item.append(thumbnail, made("small", { textContent: tag.scores[place] }));
  fillImage(thumbnail, pair, 256);
  return item;
}

function showCutoff(tag, panel, place) {
  const cutoff = tag.scores[place];
  const places = [...tag.rows.keys()];
  const above = places.filter((other) => tag.scores[other] >= cutoff).slice(-N_BESIDE_CUTOFF);
  const below = places.filter((other) => tag.scores[other] < cutoff).slice(0, N_BESIDE_CUTOFF);
  const [aboveList, belowList] = all("ol", panel);
  aboveList.replaceChildren(...above.map((other) => tagExample(tag, other)));
  belowList.replaceChildren(...below.map((other) => tagExample(tag, other)));
  one("[role=status]", panel).textContent = `Scoring ${cutoff} or more: ${shown(tag.counts[place])} of ${counted(tag.total, "image")}.`;
  one("code", panel).textContent = `--where "${tag.name}_score < ${cutoff}"`;
}

for (const [number, panel] of all(".tag").entries()) {
  const tag = data.tags[number];
  const slider = one("input", panel);
  const key = `tag:${tag.name}:${tag.prompt}`;
  const remembered = tag.scores.indexOf(recall("localStorage", key));
  slider.value = remembered < 0 ? N_BESIDE_CUTOFF - 1 : remembered;
  slider.addEventListener("input", () => {
    showCutoff(tag, panel, slider.valueAsNumber);
    remember("localStorage", key, tag.scores[slider.valueAsNumber]);
  });
  showCutoff(tag, panel, slider.valueAsNumber);
}
