// Trying a model: a row's prediction or a sentence's tags, the reasons, and the same call as curl.

import { asCurl, call } from "./api.js";
import { onSubmit, values } from "./forms.js";
import { bars, h, number, percent, signed, strongest, table } from "./show.js";

const MOST_BARS = 8;
const MOST_ROWS = 200;
const HUES = 8;

const part = (title, ...content) => h("div", h("h3", title), ...content);

/** Returns the function that shows a command in this place. */
function copyable(place) {
  const [copy, command] = place.querySelectorAll("button, pre");
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(command);
    // Over plain HTTP, only localhost has a clipboard; elsewhere the selection has to do.
    await navigator.clipboard?.writeText(command.textContent);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
  return (text) => {
    command.textContent = text;
    copy.textContent = "Copy";
    place.hidden = false;
  };
}

/** On submit, post what `bodyOf` makes of the controls, and show what `view` makes of the reply. */
function tries(form, bodyOf, view) {
  const { url } = form.dataset;
  const place = form.querySelector(".answer");
  const invitation = place.firstElementChild;
  const showCommand = copyable(form.querySelector(".curl"));
  onSubmit(form, async () => {
    const body = bodyOf(values(form));
    const reply = await call("POST", url, body).catch((error) => {
      place.replaceChildren(invitation);
      throw error;
    });
    const warnings = reply.warnings.map((warning) => h("li", warning));
    place.replaceChildren(...view(reply, body), warnings.length ? h("ul.warnings", warnings) : "");
    showCommand(asCurl(url, body));
  });
}

/** The largest terms of a sum, with the others gathered, so that what is shown adds up. */
function terms(pairs, { base = 0, score }, whose) {
  const shown = strongest(pairs, MOST_BARS);
  const rest = score - shown.reduce((sum, [, value]) => sum + value, base);
  if (Math.abs(rest) > 1e-9 * (1 + Math.abs(score))) shown.push(["All others", rest]);
  return [h("small", `These take ${whose} from ${number(base)} to ${number(score)}.`), bars(shown, signed(shown))];
}

function reasons(explanation, whose) {
  const { contributions, path, neighbors, support_vectors: vectors, votes } = explanation;
  if (contributions) return terms(Object.entries(contributions), explanation, whose);
  if (vectors) return terms(vectors.map((v) => [`Training row ${v.row} (${v.label})`, v.contribution]), explanation, whose);
  if (votes) return terms(votes.map((v, k) => [`Member ${k + 1} (${v.label})`, v.contribution]), explanation, whose);
  if (path) {
    const steps = path.map((step) => [step.text.replace(" <= ", " ≤ "), number(step.value)]);
    const leaf = h("small", `The path ends in a leaf of ${number(explanation.leaf.weight)} training rows.`);
    return [steps.length > 0 && table(["Branch taken", "This row"], steps), leaf];
  }
  if (neighbors) {
    const cells = (n) => [`Row ${n.row}`, String(n.label ?? number(n.value)), number(n.distance), percent(n.weight)];
    return [table(["Neighbour", "Target", "Distance", "Vote"], neighbors.slice(0, MOST_ROWS).map(cells))];
  }
  return [h("pre", JSON.stringify(explanation, null, 2))];
}

function prediction(reply, target) {
  const { classes, probabilities, scores, log_density: densities } = reply;
  const [[predicted], [explanation]] = [reply.predictions, reply.explanations];
  const ranking = (probabilities ?? scores)?.[0];
  const ranked = Array.isArray(ranking) && classes.map((label, k) => [label, ranking[k]]).sort((a, b) => b[1] - a[1]);
  const favoured = explanation.label ?? (classes?.length === 2 && !densities ? classes[1] : predicted);
  const whose = classes ? `the score for ${target ? `${target} =` : "component"} ${favoured}` : "the prediction";
  return [
    part(
      target ?? "Component",
      h("strong.verdict", classes ? String(predicted) : number(predicted)),
      ranked && bars(ranked.slice(0, 5), probabilities ? percent : number),
      densities && h("small", `Log density ${number(densities[0])}: the lower, the more unusual the row.`),
    ),
    part("Why", ...reasons(explanation, whose)),
  ];
}

export function predict(form) {
  tries(form, (row) => ({ rows: [row], explain: true }), (reply) => prediction(reply, form.dataset.target));
}

/** The sentence with its spans marked; where the tags spell no spans, with every token marked. */
function highlighted({ tokens, tags, spans, offsets }, text, hasScheme) {
  const letters = text === undefined ? null : [...text]; // Offsets count code points.
  const word = (k) => (typeof tokens[k] === "object" ? JSON.stringify(tokens[k]) : String(tokens[k]));
  const gap = (k) => (!k ? "" : letters?.slice(offsets[k - 1][1], offsets[k][0]).join("") ?? " ");
  const words = (start, end) => tokens.slice(start, end).map((_, n) => (n ? gap(start + n) : "") + word(start + n));
  const marked = hasScheme ? spans : tags.map((label, k) => ({ label, start: k, end: k + 1 }));
  const labels = [...new Set(marked.map((span) => span.label))];
  const pieces = [];
  let done = 0;
  for (const { label, start, end, confidence } of marked) {
    if (done < start) pieces.push(gap(done), ...words(done, start));
    const mark = h(`mark.hue-${labels.indexOf(label) % HUES}`, words(start, end), h("small", String(label)));
    if (confidence) mark.title = `${percent(confidence)} sure`;
    pieces.push(gap(start), mark);
    done = end;
  }
  if (done < tokens.length) pieces.push(gap(done), ...words(done, tokens.length));
  return [h("p.sentence", pieces), !marked.length && h("small", "The model found no spans.")];
}

function tokenTable({ tokens, tags, marginals, explanations }) {
  const rows = tokens.slice(0, MOST_ROWS).map((token, k) => {
    const named = Object.entries(explanations[k].contributions).filter(([name]) => name !== "(other features)");
    const [best] = named.sort((a, b) => b[1] - a[1]);
    return [number(token), String(tags[k]), percent(marginals[k][tags[k]]), best ? h("code", best[0]) : ""];
  });
  return table(["Token", "Tag", "Probability", "Strongest feature"], rows);
}

export function tag(form) {
  const bodyOf = ({ text = "", sequence }) => (sequence ? { sequences: [sequence] } : { texts: [text] });
  tries(
    form,
    (given) => ({ ...bodyOf(given), marginals: true, explain: true }),
    ({ sequences: [tagged] }, body) => [
      part("Tagged", ...highlighted(tagged, body.texts?.[0], "scheme" in form.dataset)),
      h("details", h("summary", "Token by token"), tokenTable(tagged)),
    ],
  );
}
