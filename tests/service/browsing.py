"""A visitor in Chromium, who types with real typists' timings and speaks with real speech.

With BIOCHORD_SCREENSHOTS set to a folder, each state that is checked is saved there.
"""

import os
import time

import numpy as np
import pandas as pd
import soundfile
from playwright.sync_api import expect

import biochord as bc
from biochord.io.keys import key_code
from biochord.service.server.prompts import fresh_prompt

ENROLMENT, PROBE = range(1, 11), range(11, 16)
# Each event carries its recorded time, so this neither waits nor depends on the load.
REPLAY = """([events, text]) => {
    const [field, began] = [document.activeElement, performance.now()];
    for (const [at, type, code] of events) {
        const event = new KeyboardEvent(type.toLowerCase(), { code, bubbles: true });
        field.dispatchEvent(Object.defineProperty(event, "timeStamp", { value: began + at }));
    }
    field.value += text;
    field.dispatchEvent(new Event("input", { bubbles: true }));
}"""
UNLABELLED = """() => [...document.querySelectorAll("input, textarea, button, progress, meter")]
    .filter((one) => one.checkVisibility())
    .filter((one) => !(one.ariaLabel || one.labels?.[0]?.textContent || one.textContent))
    .map((one) => one.outerHTML)"""
expect.set_options(timeout=60_000)


def typed(data, typist, numbers):
    samples = bc.io.read_all(data / f"aalto-more/{typist}.csv")
    return [samples[number - 1] for number in numbers]


def sentence(data, typist, number):
    """The (time, type, code, character) of each event of a sentence of aalto-more, and its text."""
    rows, events, text = pd.read_csv(data / f"aalto-more/{typist}.csv"), [], ""
    for _, key, down, up in rows[rows.sentence_id == number].itertuples(index=False):
        character = chr(key).lower() if key == 32 or 65 <= key <= 90 else ""
        text = text[:-1] if key == 8 else text + character
        if key != 13:
            events += [
                (down, "keyDown", key_code(key), character),
                (up, "keyUp", key_code(key), ""),
            ]
    return sorted(events, key=lambda event: event[0]), text


class Visitor:
    """Someone at a page. Every request that leaves loopback, and every script error, is noted."""

    def __init__(self, browser, data, microphone):
        self.page = browser.new_page(viewport={"width": 900, "height": 800})
        self.page.set_default_timeout(60_000)
        self._data, self._microphone, self.faults, self.coming = data, microphone, [], []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("request", self._check)

    def _check(self, request):
        if not request.url.startswith("http://127.0.0.1:"):
            self.faults.append(request.url)

    def will_type(self, typist, numbers):
        self.coming = [sentence(self._data, typist, number) for number in numbers]

    def prompt(self, sentences):
        """Stands in for `fresh_prompt`, since recorded typists follow only what they typed."""
        texts = [text.ljust(24, "z") for _, text in self.coming] + [
            "a sentence that nobody has typed"
        ] * 10
        return "\n".join(texts[:sentences])

    def replace_text_to_type(self, route):
        prompts = route.fetch().json()
        typed, spoken = (len(prompts[name].splitlines()) for name in ("keystroke", "voice"))
        route.fulfill(json={"keystroke": self.prompt(typed), "voice": fresh_prompt(spoken)})

    def type(self, sentences=1, enter=True):
        for _ in range(sentences):
            self.page.locator("textarea:visible").focus()
            self.page.evaluate(REPLAY, list(self.coming.pop(0)))
            if enter:
                self.page.keyboard.press("Enter")

    def type_as_a_keyboard(self):
        """One sentence through the browser's own input, which is much slower."""
        self.page.locator("textarea:visible").focus()
        began, devtools = time.time(), self.page.context.new_cdp_session(self.page)
        for at, kind, code, text in self.coming.pop(0)[0]:
            event = {"type": kind, "code": code, "text": text, "timestamp": began + at / 1000}
            devtools.send("Input.dispatchKeyEvent", event)
        self.page.keyboard.press("Enter")

    def whole_try(self, route, asks_again):
        """Type for as long as more is asked, and give the last answer."""
        for piece in range(2, 8):
            with self.page.expect_response(f"**/{route}*") as response:
                self.type()
            if (answer := response.value.json())["outcome"] != "more":
                return answer
            self.waits_for(asks_again.format(piece))
        raise AssertionError("The try has no end.")

    def start_reading(self, chapter=None, utterances=None):
        """Plays a chapter of librispeech into the microphone; without one, silence."""
        speech = np.zeros(16_000)
        if chapter:
            files = sorted((self._data / "librispeech" / chapter).glob("*.flac"))[utterances]
            speech = np.concatenate([soundfile.read(file)[0] for file in files])
        soundfile.write(self._microphone, speech, 16_000)
        self.page.locator(".record:visible").press("Enter")
        expect(self.page.locator(".record")).to_have_text("Stop")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).press("Enter")

    def waits_for(self, text):
        expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    def sees(self, text, state):
        """The text is shown, every control has a label, and nothing is wider than a phone."""
        self.waits_for(text)
        assert not self.page.evaluate(UNLABELLED)
        for width, scheme in [(340, "dark"), (900, "light")]:
            self.page.set_viewport_size({"width": width, "height": 800})
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("BIOCHORD_SCREENSHOTS"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=f"{folder}/{state}-{width}.png", full_page=True)

    def is_warned_before_leaving(self):
        leave = "() => !dispatchEvent(new Event('beforeunload', { cancelable: true }))"
        return self.page.evaluate(leave)
