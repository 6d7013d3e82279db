// The browser's side of biochord: it records key timings and sound, and sends them with a token.
// It is a plain module. Import it from the server that is to get the samples.
// `askTyping` and `askVoice` are whole form controls, built on `recordTyping` and `recordVoice`.

const RATE = 16000; // Hz at which sound is sent.
const HIDDEN = "Process"; // The name of a key that an input method or an on-screen keyboard hid.
const FEW_HIDDEN = 10; // Fewer hidden keys than this come from accents, not from such a keyboard.
const LONGEST_HOLD = 5; // Seconds. A key that is down for longer has lost its release.
const ENOUGH_TYPED = 0.6; // The share of a sentence's length that counts as the sentence.
const QUIET = 0.15; // A level of -51 dB, under which a microphone hears nothing.
const LONGEST_SPEECH = 60; // Seconds, after which a recording stops by itself.

/**
 * Records the key timings in a text field. Text that is cleared at one go is forgotten.
 * Pasting is turned off, since it has no timings, and `onPaste` is called instead.
 */
export function recordTyping(field, onPaste = () => {}) {
  let presses = [];
  let repeating = false;
  let length = 0;
  const listening = new AbortController();
  const on = (target, type, listener) => target.addEventListener(type, listener, { signal: listening.signal, capture: true });
  on(field, "keydown", (event) => {
    repeating = event.repeat;
    if (event.repeat || event.key === "Tab" || event.key === "Enter") return;
    const hidden = event.isComposing || event.keyCode === 229 || !event.code;
    presses.push({ key: hidden ? HIDDEN : event.code, press: event.timeStamp / 1000, release: null, at: field.selectionStart });
  });
  // A key may come up after the focus has moved on.
  on(field.ownerDocument, "keyup", (event) => {
    const held = presses.findLast(({ key }) => key === event.code);
    if (held) held.release ??= event.timeStamp / 1000;
  });
  // The server sees what single presses of Backspace erase. Only the page sees the other ways.
  on(field, "beforeinput", () => (length = field.value?.length));
  on(field, "input", ({ data, isComposing }) => {
    const from = field.selectionStart - (data?.length ?? 0);
    const erased = length + (data?.length ?? 0) - field.value?.length;
    const replacing = data && presses.at(-1);
    const stays = (one) => one.at < from || one.at > from + erased || one === replacing;
    if (field.value === "") presses = [];
    else if (!isComposing && erased > (repeating ? 0 : 1)) presses = presses.filter(stays);
  });
  for (const type of ["paste", "drop"]) {
    on(field, type, (event) => {
      event.preventDefault();
      onPaste();
    });
  }
  const timed = (some) => some.filter(({ key }) => key !== HIDDEN);
  // A dead key costs its letter. A keyboard that hides most keys is left for the server to name.
  const take = (count) => {
    const taken = presses.splice(0, count);
    const hidden = taken.length - timed(taken).length;
    return hidden >= Math.max(FEW_HIDDEN, taken.length / 2) ? taken : timed(taken);
  };
  return {
    /** How many keys with timings are waiting. */
    count: () => timed(presses).length,
    /** What was typed since the last call, as a file for `send`. */
    file() {
      const events = take(presses.length).flatMap(({ key, press, release }) => [
        { type: "keydown", code: key, t: press * 1000, repeat: false },
        ...(release === null ? [] : [{ type: "keyup", code: key, t: release * 1000 }]),
      ]);
      return new File([JSON.stringify(events)], "typing.json");
    },
    /** The same, as a message for a stream. A key that is still down waits, with those after it. */
    chunk() {
      const now = Math.max(performance.now() / 1000, presses.at(-1)?.press ?? 0);
      const held = presses.findIndex(({ key, press, release }) => key !== HIDDEN && release === null && now - press < LONGEST_HOLD);
      const taken = take(held < 0 ? presses.length : held);
      const [keys, press, release] = ["key", "press", "release"].map((name) => taken.map((one) => one[name]));
      return { keystroke: { keys, press, release } };
    },
    stop: () => listening.abort(),
  };
}

/**
 * Records the microphone until `stop`, and rejects if it is refused.
 * `onLevel(level, seconds)` gets the loudness from 0 to 1 and the time so far, 20 times a second.
 */
export async function recordVoice(onLevel = () => {}) {
  // The browser's clean-up differs from one device to the next, and changes the voice.
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  const stop = () => {
    for (const track of microphone.getTracks()) track.stop();
    if (context.state !== "closed") context.close();
  };
  let blocks = [];
  let heard = 0;
  try {
    await context.audioWorklet.addModule(import.meta.url);
    const tap = new AudioWorkletNode(context, "biochord", { numberOfOutputs: 0 });
    tap.port.onmessage = ({ data }) => {
      blocks.push(data);
      heard += data.length / context.sampleRate;
      const power = data.reduce((sum, value) => sum + value * value, 0) / data.length;
      onLevel(Math.min(Math.max(1 + Math.log10(power) / 6, 0), 1), heard); // From -60 to 0 dB.
    };
    context.createMediaStreamSource(microphone).connect(tap);
    await context.resume();
  } catch (error) {
    stop();
    throw error;
  }
  const take = () => {
    const taken = new Float32Array(blocks.reduce((sum, block) => sum + block.length, 0));
    blocks.reduce((at, block) => (taken.set(block, at), at + block.length), 0);
    blocks = [];
    return taken;
  };
  return {
    /** What was said since the last call, as a promise of a file for `send`. */
    file: async () => wav(await resample(take(), context.sampleRate)),
    /** The same, as a message for a stream. Take one every second or so. */
    chunk: () => ({ voice: { data: Array.from(take(), (value) => +value.toFixed(5)), rate: context.sampleRate } }),
    stop,
  };
}

/** Sends files with a token. Gives `{outcome, grant, reason}`, or `{enrolled}`; throws on a refusal. */
export function send(token, ...files) {
  return post(new URL("sample", import.meta.url), files, { Authorization: `Bearer ${token}` });
}

/** Posts files to any address, as `send` does. */
export async function post(address, files, headers = {}) {
  const body = new FormData();
  for (const file of await Promise.all(files)) body.append("files", file);
  const response = await fetch(address, { method: "POST", headers, body });
  // A proxy in front of a server that is down answers with a page, and not with JSON.
  const answer = await response.json().catch(() => null);
  if (answer && (response.ok || answer.outcome)) return answer;
  throw Object.assign(new Error(answer?.detail ?? "The server gave no answer."), { status: response.status });
}

/** Opens a stream with a token. `onState` gets each `{state, grant}`, and "locked" at the end. */
export function stream(token, onState) {
  const socket = new WebSocket(new URL("stream", import.meta.url).href.replace(/^http/, "ws"), ["biochord", token]);
  let state;
  socket.onmessage = ({ data }) => onState((state = JSON.parse(data)));
  return new Promise((resolve, reject) => {
    socket.onerror = () => reject(new Error("The stream was refused."));
    socket.onopen = () => {
      socket.onclose = () => state?.state === "locked" || onState({ state: "locked" });
      resolve({ send: (chunk) => socket.send(JSON.stringify(chunk)), close: () => socket.close() });
    };
  });
}

/**
 * Fills `box` with a control that asks for sentences one at a time, and shows the progress.
 * `onDone` is called when Enter ends the last one. It has the members of `control`, and:
 * `ask(text)` adds a sentence for each line, and `finish()` says whether all are typed.
 */
export function askTyping(box, onDone = () => {}) {
  let sentences = [];
  const field = element("textarea", { rows: 2, spellcheck: false, autocomplete: "off", autocapitalize: "off" });
  const typing = recordTyping(field, () => self.say("Pasted text has no rhythm. Please type the sentence."));
  const next = element("button", { type: "button", textContent: "Next sentence", onclick: () => advance() });
  // A screen reader gets the sentence once, and not again with each letter that is marked.
  const spoken = element("span", { role: "status" });
  spoken.style.cssText = "position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden";
  const [self, view] = control(box, field, spoken, next);
  view.prompt.ariaHidden = "true";
  const wanted = () => sentences[self.files.length] ?? "";

  function draw() {
    const [sentence, at, done] = [wanted(), field.value.length, self.files.length];
    view.prompt.replaceChildren(element("span", {}, sentence.slice(0, at)), element("mark", {}, sentence[at] ?? ""), sentence.slice(at + 1));
    const place = sentence ? `Sentence ${done + 1} of ${sentences.length}` : "All typed";
    view.show((done + Math.min(at / sentence.length || 0, 0.99)) / sentences.length, place);
    field.ariaLabel = `${place}. ${sentence}`;
    if (spoken.textContent !== field.ariaLabel) spoken.textContent = field.ariaLabel;
    field.hidden = view.prompt.hidden = !sentence;
    next.hidden = done + 1 >= sentences.length;
  }
  function keep() {
    if (field.value.length < ENOUGH_TYPED * wanted().length) return self.say("Type the whole sentence, then press Enter.");
    const [count, file, length] = [typing.count(), typing.file(), field.value.length];
    field.value = "";
    if (count >= length / 2) self.files.push(file);
    else self.say("This keyboard hides your rhythm. Use a physical keyboard, with any input method switched off.");
    draw();
  }
  function advance() {
    keep();
    if (wanted()) field.focus();
    else onDone();
  }
  field.oninput = () => {
    self.started = Boolean(field.value || self.files.length);
    self.say("");
    draw();
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    advance();
  };
  return Object.assign(self, {
    ask(text) {
      sentences.push(...text.split("\n"));
      draw();
    },
    finish() {
      const left = sentences.length - self.files.length;
      if (left > 1) self.say(`There are ${left} sentences left to type. Press Enter after each.`);
      else if (left) keep();
      return !wanted();
    },
    reset() {
      view.clear();
      typing.file();
      [sentences, field.value] = [[], ""];
    },
  });
}

/** The same for speech. `ask(text, seconds)` shows what to read, and adds to the time wanted. */
export function askVoice(box) {
  let [wanted, heard, recording] = [0, 0, null];
  const button = element("button", { type: "button", className: "record", onclick: () => (recording ? stop() : start()) });
  const meter = element("meter", { value: 0, ariaLabel: "Microphone level" });
  const [self, view] = control(box, element("div", { className: "row" }, button, meter));
  const seconds = () => heard + (recording?.heard ?? 0);

  function draw() {
    button.textContent = recording ? "Stop" : self.files.length ? "Record more" : "Record";
    button.classList.toggle("on", Boolean(recording));
    if (recording && seconds() >= wanted) self.say("");
    const enough = recording ? "Enough: finish and stop" : "Recorded";
    view.show(seconds() / wanted, seconds() < wanted ? `${Math.floor(seconds())} of ${Math.ceil(wanted)} s of speech` : enough);
  }
  async function start() {
    const own = (recording = { heard: 0, elapsed: 0 });
    self.started = true;
    self.say("");
    draw();
    try {
      own.microphone = await recordVoice((level, elapsed) => {
        if (own !== recording) return;
        if (level >= QUIET) own.heard += elapsed - own.elapsed;
        [own.elapsed, meter.value] = [elapsed, level];
        if (elapsed > LONGEST_SPEECH) stop();
        draw();
      });
      if (own !== recording) own.microphone.stop(); // It was stopped while the browser was asking.
    } catch (error) {
      if (own !== recording) return;
      drop();
      const cause = error.name === "NotAllowedError" ? "The microphone was refused" : "No microphone could be opened";
      self.say(`${cause}. Allow it in the browser, and record again.`);
    }
  }
  function stop() {
    if (recording.heard) self.files.push(recording.microphone.file());
    else self.say("The microphone heard nothing. Check that it is not muted, and record again.");
    heard = seconds();
    drop();
  }
  function drop() {
    recording?.microphone?.stop();
    [recording, meter.value] = [null, 0];
    draw();
  }
  return Object.assign(self, {
    ask(text, more) {
      view.prompt.textContent = text;
      wanted = heard + more;
      draw();
    },
    finish() {
      if (recording && !recording.heard) stop();
      if (seconds() >= wanted && recording) stop();
      if (heard < wanted && (seconds() || !view.fault.textContent)) self.say(`Read aloud for ${Math.ceil(wanted - seconds())} s more.`);
      return heard >= wanted;
    },
    reset() {
      view.clear();
      [wanted, heard] = [0, 0];
      drop();
    },
  });
}

/**
 * What both controls have: `files` for `send`, whether the visitor has `started`, `say(message)`,
 * `focus()` and `reset()`. Leaving the page with work in one brings the browser's warning.
 */
function control(box, input, ...after) {
  const prompt = element("p", { className: "prompt" });
  const progress = element("progress", { value: 0, ariaLabel: "Progress" });
  const status = element("p", { className: "status" });
  const fault = element("p", { className: "note bad", role: "alert" });
  box.replaceChildren(prompt, input, progress, element("div", { className: "row" }, status, ...after), fault);
  const self = {
    files: [],
    started: false,
    say: (message) => void (fault.textContent = message),
    focus: () => box.querySelector("textarea, button").focus(),
  };
  addEventListener("beforeunload", (event) => self.started && event.preventDefault());
  const show = (share, words) => {
    progress.value = Math.min(share || 0, 1);
    progress.ariaValueText = status.textContent = words;
    box.classList.toggle("done", share >= 1);
  };
  const clear = () => Object.assign(self, { files: [], started: false }).say("");
  return [self, { prompt, fault, show, clear }];
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The browser resamples with a proper filter only when it decodes a file.
async function resample(samples, rate) {
  if (!samples.length) return samples;
  const bytes = await wav(samples, rate).arrayBuffer();
  return (await new OfflineAudioContext(1, 1, RATE).decodeAudioData(bytes)).getChannelData(0);
}

function wav(samples, rate = RATE) {
  const data = Int16Array.from(samples, (value) => Math.round(32767 * Math.min(Math.max(value, -1), 1)));
  const [words, halves] = [Uint32Array, Uint16Array].map((kind) => (...values) => kind.from(values));
  const format = ["fmt ", words(16), halves(1, 1), words(rate, 2 * rate), halves(2, 16)];
  const parts = ["RIFF", words(36 + data.byteLength), "WAVE", ...format, "data", words(data.byteLength), data];
  return new File(parts, "voice.wav");
}

// The audio thread loads this same file, and passes the sound back in blocks of 50 ms.
globalThis.registerProcessor?.(
  "biochord",
  class extends AudioWorkletProcessor {
    block = [];
    process([[samples = []]]) {
      if (this.block.push(...samples) >= sampleRate / 20) this.port.postMessage(Float32Array.from(this.block.splice(0)));
      return true;
    }
  },
);
