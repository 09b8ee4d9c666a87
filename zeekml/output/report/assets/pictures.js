// The two models' images, with their axes.

const SIDE = 28;
const CHANNELS = [
  ["Values", "White is the largest value seen in training. Stripes from top to bottom mean that the connections are alike, as a tool's are."],
  ["Change from connection to connection", "Even grey means that each connection is like the one before."],
  ["Change from feature to feature", "The outline of each connection's values."],
];

// `words` says what the pixel under the pointer stands for. Each axis is a list of labels, spread evenly.
function picture(grey, width, height, { across, down, words, isMarked = () => false }) {
  const canvas = html("canvas", { width, height }), image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) {
    const value = grey[at] ?? 0;
    image.data.set(isMarked(at) ? [140 + 0.45 * value, 100 + 0.45 * value, 0, 255] : [value, value, value, 255], 4 * at);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const place = (offset, size, shown) => Math.min(Math.max(Math.floor((offset * size) / shown), 0), size - 1);
    canvas.title = words(place(offsetX, width, canvas.clientWidth), place(offsetY, height, canvas.clientHeight));
  });
  const axis = (name, labels) => html("div", { class: name }, labels.map((label) => html("span", {}, label)));
  return html("div", { class: "picture" }, axis("down", down), canvas, axis("across", across));
}

function sessionImage({ image, span }) {
  const bytes = bytesOf(image);
  const drawn = picture(bytes, SIDE, SIDE, {
    across: ["+0", `+${SIDE - 1}`],
    down: ["byte 0", String((SIDE * SIDE) / 2), String(SIDE * (SIDE - 1))],
    words: (x, y) => `Byte ${y * SIDE + x}: ${bytes[y * SIDE + x] ?? "padding"}`,
    isMarked: (at) => span && at >= span[0] && at < span[1],
  });
  return figure(drawn, html("b", {}, "Session image. "),
    `The first ${counted(bytes.length, "payload byte")}, a pixel each, from black (0) to white (255). `,
    "Text is dark grey, encrypted data is noise, and padding is black.", span && " The bytes that decided are yellow.");
}

function windowImages({ channels, flows, first, last, score }) {
  const names = report.features, rows = bytesOf(channels[0]).length / names.length;
  const figures = channels.map((channel, at) => {
    const drawn = picture(bytesOf(channel), names.length, rows, {
      across: ["feature 1", String(names.length)],
      down: ["conn. 1", String(rows / 2), String(rows)],
      words: (x, y) => `${y < flows ? `Connection ${y + 1}` : "Padding"}: ${names[x]}`,
    });
    return figure(drawn, html("b", {}, `${CHANNELS[at][0]}. `), CHANNELS[at][1]);
  });
  return [
    hint(`The window with the highest score, ${score.toFixed(3)}: ${counted(flows, "connection")} from ${period(first, last)}. `,
      `Each row is a connection, and each column one of ${names.length} features of its sizes, timing and flags. `,
      flows < rows && "The rows beyond them are their mirror image. ",
      html("span", { class: "screen" }, "Point at a column for its name.")),
    html("div", { class: "figures images" }, figures),
  ];
}
