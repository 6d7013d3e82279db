import { askTyping, askVoice, post } from "./biochord.js";

const NAMES = { keystroke: "Typing", voice: "Voice", ecg: "ECG" };
const SPEECH_SECONDS = { enroll: 20, verify: 5, more: 5 };
const LOST = "The page has lost its server. Start biochord try again, and go on from here.";
const FAILED = "That did not work. Try again; the window in which biochord try runs may say why.";

const $ = (selector, within = document) => within.querySelector(selector);
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
const address = (action, terms) => `api/${action}?${new URLSearchParams(terms)}`;
const triesLeft = (count) => `${count} ${count === 1 ? "try" : "tries"} left before a lock.`;

const steps = {
  keystroke: askTyping($("#keystroke .capture"), afterTyping),
  voice: askVoice($("#voice .capture")),
  ecg: askFile($("#ecg")),
};

let task; // The enrolment or sign-in under way.
let countdown;
let mostPieces; // Of one try.

async function ask(action, terms = {}, method = "GET") {
  const response = await fetch(address(action, terms), { method });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

/** The server words its 404s and 409s for visitors. Other errors are for programmers. */
function explain(error) {
  console.warn(error);
  if (error.status === 413) return "Those files are too large. Choose a shorter recording.";
  return [404, 409].includes(error.status) ? error.message : error instanceof TypeError ? LOST : FAILED;
}

function show(view) {
  clearInterval(countdown);
  if (view !== "task") leaveTask();
  for (const one of $("main").children) one.hidden = one.id !== view && one.id !== "fault";
  $("#fault").textContent = "";
  $(`#${view} h1`).focus();
  scrollTo(0, 0);
}

// People

async function home(news = "") {
  show("home");
  $("#news").textContent = news;
  $("#name-fault").textContent = "";
  const { people, far, folder, encoder, recogniser, most_pieces } = await ask("state");
  mostPieces = most_pieces;
  $("#people").replaceChildren(...people.map(personRow));
  $("#enrolled").hidden = !people.length;
  $("#encoder").textContent = encoder ? "" : "A more accurate voice model is a 28 MB download. To use it, start with: biochord try --encoder cam++";
  $("#words").hidden = !recogniser;
  $("footer").textContent =
    `It aims to let in under 1 stranger in ${Math.round(1 / far)}. It keeps encrypted templates, and no recordings, in ${folder}`;
}

function personRow({ person, sensors, wait, locked }) {
  const row = copy("#person");
  const held = locked ? " · locked" : wait ? " · waiting after failed tries" : "";
  $("strong", row).textContent = person;
  $(".hint", row).textContent = sensors.map((sensor) => NAMES[sensor]).join(", ") + held;
  const [signIn, unlock, erase] = row.querySelectorAll("button");
  signIn.ariaLabel = `Sign in as ${person}`;
  unlock.ariaLabel = `Unlock ${person}`;
  erase.ariaLabel = `Delete ${person}`;
  unlock.hidden = !held;
  signIn.onclick = () => signInAs(person);
  unlock.onclick = () => unlockPerson(person);
  erase.onclick = () => confirmErasing(person);
  return row;
}

async function unlockPerson(person) {
  await ask("unlock", { person }, "POST");
  await home(`${person} can sign in again.`);
}

function confirmErasing(person) {
  const dialog = $("#confirm");
  $("#question").textContent = `Delete ${person}?`;
  dialog.returnValue = "";
  dialog.onclose = async () => {
    if (dialog.returnValue !== "delete") return;
    await ask("erase", { person }, "POST");
    await home(`Deleted ${person}.`);
  };
  dialog.showModal();
}

$("#newcomer").onsubmit = async (event) => {
  event.preventDefault();
  try {
    const { person } = await ask("name", { person: $("#name").value.slice(0, 500) });
    const lead = "Any one of these is enough. Each one that you do now is asked for at every sign-in.";
    await begin({ purpose: "enroll", person, sensors: Object.keys(NAMES) }, `Enrol ${person}`, lead);
  } catch (error) {
    $("#name-fault").textContent = explain(error);
  }
};

async function signInAs(person) {
  const standing = await ask("person", { person });
  if (standing.wait || standing.locked) return showWait(standing);
  const lead = `Whoever is at the keyboard now claims to be ${person}. ${triesLeft(standing.tries_left)}`;
  await begin({ purpose: "verify", person, sensors: standing.sensors, piece: 1 }, `Sign in as ${person}`, lead);
}

// Recording

/** A file input with the members of the other controls. */
function askFile(box) {
  const input = $("input", box);
  const self = {
    get files() {
      return [...input.files];
    },
    started: false,
    say: (message) => void ($(".note", box).textContent = message),
    focus: () => input.focus(),
    ask() {},
    finish() {
      if (!input.files.length && !$(".note", box).textContent) self.say("Choose a file.");
      return input.files.length > 0;
    },
    reset() {
      [input.value, self.started] = ["", false];
      self.say("");
    },
  };
  input.onchange = () => Object.assign(self, { started: input.files.length > 0 }).say("");
  return self;
}

async function begin(next, title, lead) {
  const prompts = await ask("prompt", { purpose: next.purpose });
  leaveTask();
  task = { ...next, prompts };
  $("#task h1").textContent = title;
  $("#task .lead").textContent = lead;
  $("#task-fault").textContent = "";
  $("#encoder").hidden = task.purpose !== "enroll";
  $("#words label").hidden = task.purpose !== "verify";
  for (const sensor in steps) {
    $(`#${sensor}`).hidden = !task.sensors.includes(sensor);
    restart(sensor);
  }
  offerLeavingOut();
  setBusy(false);
  show("task");
  if (task.piece > 1) steps[task.sensors[0]].focus();
}

function restart(sensor) {
  steps[sensor].reset();
  steps[sensor].ask(task.prompts[sensor], SPEECH_SECONDS[task.purpose]);
}

function leaveTask() {
  task = null;
  for (const sensor in steps) steps[sensor].reset();
}

const checksWords = () => task.sensors.includes("voice") && $("#words input").checked;

function afterTyping() {
  const open = task.sensors.find((sensor) => !steps[sensor].files.length);
  if (open) steps[open].focus();
  else $("#task").requestSubmit();
}

function setBusy(busy) {
  task.busy = busy;
  $("#submit").ariaDisabled = String(busy);
  $("#submit").textContent = busy ? "Working…" : task.purpose === "enroll" ? "Enrol" : "Sign in";
}

function offerLeavingOut() {
  for (const sensor in steps) $(`#${sensor} .leave-out`).hidden = task?.purpose !== "enroll" || !steps[sensor].started;
}

for (const type of ["input", "change", "click"]) $("#task").addEventListener(type, offerLeavingOut);
for (const sensor in steps) {
  $(`#${sensor} .leave-out`).onclick = () => {
    restart(sensor);
    $("#task-fault").textContent = "";
    $("#submit").focus();
  };
}

$("#task").onsubmit = async (event) => {
  event.preventDefault();
  const own = task;
  if (own.busy) return;
  // A step that was begun must be finished or left out, so that none is dropped unnoticed.
  const given = own.sensors.filter((sensor) => own.purpose === "verify" || steps[sensor].started);
  const unfinished = given.filter((sensor) => !steps[sensor].finish());
  if (unfinished.length) return pointAt(unfinished);
  $("#task-fault").textContent = given.length ? "" : "There is nothing to go on yet. Complete a step above.";
  if (!given.length) return;
  setBusy(true);
  try {
    const sensors = given.flatMap((sensor) => steps[sensor].files.map(() => sensor));
    const terms = { person: own.person, sensors, attempt: own.attempt ?? "" };
    if (own.purpose === "verify") Object.assign(terms, { typed: own.prompts.keystroke, said: checksWords() ? own.prompts.voice : "" });
    const answer = await post(address(own.purpose, terms), given.flatMap((sensor) => steps[sensor].files));
    if (own === task) await conclude(answer);
    else if (answer.outcome === "enrolled") await ask("erase", { person: own.person }, "POST"); // Cancel came meanwhile.
  } catch (error) {
    if (own === task) $("#task-fault").textContent = explain(error);
  }
  if (own === task) setBusy(false);
};

function pointAt(sensors) {
  const names = sensors.map((sensor) => NAMES[sensor]).join(" and ");
  const choice = task.purpose === "enroll" ? "Nobody is enrolled yet. Finish that, or leave it out." : "This did not count as a try.";
  $("#task-fault").textContent = `${names}: see above. ${choice} The rest is kept.`;
  steps[sensors[0]].focus();
}

/** What was too little is kept and added to. Any other fault has its step made anew. */
async function redo(faults) {
  const own = task;
  const more = await ask("prompt", { purpose: "more" });
  if (own !== task) return;
  for (const [sensor, { message, keep }] of Object.entries(faults)) {
    if (keep && sensor !== "ecg" && task.purpose === "enroll") steps[sensor].ask(more[sensor], SPEECH_SECONDS.more);
    else restart(sensor);
    steps[sensor].started = true;
    steps[sensor].say(message);
  }
  offerLeavingOut();
  pointAt(Object.keys(faults));
}

// The decision

async function conclude(answer) {
  const { person, sensors, piece } = task;
  if (answer.outcome === "enrolled") {
    $("#name").value = "";
    await home(`${person} is enrolled, with ${answer.sensors.map((sensor) => NAMES[sensor]).join(" and ")}. Now sign in, and then let a friend try.`);
  } else if (answer.outcome === "unusable") {
    await redo(answer.faults);
  } else if (answer.outcome === "more") {
    const next = { ...task, attempt: answer.attempt, piece: piece + 1, sensors: sensors.filter((sensor) => sensor !== "ecg") };
    await begin(next, `Sign in as ${person}`, `Not sure yet, so a little more: step ${piece + 1} of at most ${mostPieces}. Stopping now counts as a failed try.`);
  } else if (answer.cause === "wait") {
    showWait(answer);
  } else {
    showDecision(answer);
  }
}

function showVerdict(tone, badge, title, why, next, onNext) {
  $("#verdict").className = `card ${tone}`;
  $("#verdict .badge").textContent = badge;
  $("#verdict h1").textContent = title;
  $("#why").textContent = why;
  $("#tries").textContent = "";
  $("#again").textContent = next;
  $("#again").onclick = onNext;
  $("#mine").hidden = $("#scores").hidden = true;
  show("result");
}

/** Keeps the line under the verdict true: the tries left, and a wait as it runs out. */
function showStanding({ wait, locked, tries_left }, onOver = () => {}) {
  clearInterval(countdown);
  const end = Date.now() + 1000 * wait;
  const tick = () => {
    const seconds = Math.ceil((end - Date.now()) / 1000);
    const waiting = seconds > 0 ? `Wait ${seconds} s. ` : "";
    $("#tries").textContent = locked ? "Locked: no tries are left." : waiting + triesLeft(tries_left);
    if (seconds > 0) return;
    clearInterval(countdown);
    if (wait) onOver();
  };
  countdown = setInterval(tick, 250);
  tick();
}

function showWait(standing) {
  const { person } = standing;
  const why = "A login would make you wait, or ask an administrator. Here you can unlock it yourself.";
  const unlock = () => ask("unlock", { person }, "POST").then(() => signInAs(person));
  showVerdict("wary", "!", "Too many failed tries", why, `Unlock ${person}`, unlock);
  showStanding(standing, () => signInAs(person));
}

function showDecision(answer) {
  const { person, outcome, cause, fused, evidence = {} } = answer;
  const verdicts = {
    accept: ["good", "✓", `Welcome, ${person}`, "That matches. Now hand the keyboard to a friend.", "Let a friend try"],
    reject: ["bad", "✕", "Not recognised", `That does not match ${person}. Another keyboard, microphone or pace can cause this.`, "Try again"],
    conditions: ["bad", "✕", "Not recognised", "This was recorded differently from the enrolment. Use the same keyboard, microphone and room.", "Try again"],
    forgery: ["bad", "✕", "Not recognised", "That seemed made by a program, or played back. Record yourself live.", "Try again"],
    replay: ["bad", "✕", "That was used before", "A recording counts only once. Make a new one.", "Try again"],
    expired: ["wary", "!", "That took too long", "The try has run out. Start it again.", "Try again"],
  };
  showVerdict(...(verdicts[cause] ?? verdicts[outcome]), () => signInAs(person));
  if (outcome === "reject") showStanding(answer);
  if (outcome === "reject" && cause !== "replay" && cause !== "forgery") offerConfirming(answer);
  const rows = Object.entries(evidence).map(([sensor, part]) => scoreRow(NAMES[sensor], part));
  if (fused && rows.length > 1) {
    rows.push(scoreRow("Combined", fused));
    rows.at(-1).classList.add("fused");
  }
  $("#evidence").replaceChildren(...rows);
  $("#scores").hidden = !rows.length;
}

// Only a page that is no login may take a visitor's word, so this is not in biochord.js.
function offerConfirming({ person, attempt }) {
  const button = $("#confirm-try");
  const offer = (news, label, action) => {
    $("#mine .note").textContent = news;
    Object.assign(button, { hidden: !action, textContent: label, onclick: (event) => event.detail > 1 || action() });
    if (!action) $("#again").focus();
  };
  const undo = async () => {
    await ask("revert", { person, attempt }, "POST");
    offer("Undone: it has forgotten what it learned from that try.");
  };
  $("#mine").hidden = false;
  offer("", "That was me", async () => {
    const answer = await ask("confirm", { person, attempt }, "POST");
    showStanding(answer);
    if (answer.learned) offer("The try is forgiven, and it has learned from it.", "Undo", undo);
    else offer("The try is forgiven. It learned nothing, since this was too unlike the enrolment, or not the text shown. If that keeps happening, delete this person and enrol again.");
  });
}

function scoreRow(name, part) {
  const row = copy("#score");
  $("strong", row).textContent = name;
  if (!part) {
    row.className = "wary";
    $(".words", row).textContent = "Not used";
    $(".scale", row).hidden = true;
    return row;
  }
  const { score, threshold } = part;
  // Each modality has its own scale, with no ends. The bar shows the side, and roughly how far.
  const length = Math.tanh(Math.abs(score - threshold) / (2 * Math.max(Math.abs(threshold), 0.25)));
  row.className = score >= threshold ? "good" : "bad";
  row.style.setProperty("--length", `${1 + 49 * length}%`);
  $(".words", row).textContent = score >= threshold ? "Above" : "Below";
  $(".hint", row).textContent = `Score ${score.toFixed(2)}, threshold ${threshold.toFixed(2)}`;
  return row;
}

for (const button of document.querySelectorAll(".back")) button.onclick = () => home();
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  $("#fault").textContent = explain(event.reason);
  $("#fault").scrollIntoView({ block: "nearest" });
});
home();
