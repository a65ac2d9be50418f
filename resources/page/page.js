"use strict";
const RUN_DURATION_MS = 4000;
const MAX_FRAME_DURATION_MS = 500;

// The app drew every frame. This script only selects the displayed one.
function addPlayer(figure) {
  const images = [...figure.querySelectorAll(".views img")];
  const [button, slider, caption] = ["button", "input", "figcaption"].map(
    (name) => figure.querySelector(name));
  const frames = [
    [caption.textContent, images.map((image) => image.src)],
    ...JSON.parse(figure.querySelector("script").textContent),
  ];
  const last = frames.length - 1;
  let timer = null;

  function showFrame(index) {
    const [captionText, imageUrls] = frames[index];
    slider.value = index;
    caption.textContent = captionText;
    images.forEach((image, view) => { image.src = imageUrls[view]; });
  }
  function pause() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }
  function play() {
    if (slider.valueAsNumber === last) showFrame(0);
    button.textContent = "Pause";
    clearInterval(timer);
    timer = setInterval(() => {
      showFrame(slider.valueAsNumber + 1);
      if (slider.valueAsNumber === last) pause();
    }, Math.min(RUN_DURATION_MS / last, MAX_FRAME_DURATION_MS));
  }

  button.addEventListener("click", () => (timer ? pause() : play()));
  slider.addEventListener("input", () => { pause(); showFrame(slider.valueAsNumber); });
  // The text describes the end of a run, so each plays when it first enters the viewport.
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    if (slider.valueAsNumber) return;
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) showFrame(last);
    else play();
  }, { threshold: 0.6 });
  observer.observe(images[0]);
}

function showReply(section) {
  const chosen = section.querySelector(".choice input:checked");
  section.querySelectorAll(".reply").forEach((reply, index) => {
    reply.hidden = index !== Number(chosen.value);
    section.querySelector(".verdict").hidden = true;
  });
  const said = section.querySelector(".said");
  if (said) {
    const number = section.querySelector(".number").value.trim();
    said.querySelector("b").textContent = number;
    said.hidden = !number;
  }
}

for (const controls of document.querySelectorAll(".controls")) addPlayer(controls.parentElement);
for (const input of document.querySelectorAll(".choice input, .number")) {
  input.addEventListener("input", () => showReply(input.closest("section")));
}
