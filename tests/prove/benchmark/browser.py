"""Opens a page in headless Chromium, and returns what it renders."""

import html
import json
import re
import subprocess

from tools.machine import install_missing_packages

# The frame sets the width and the color scheme. The page itself may run no script.
HARNESS = """<!DOCTYPE html><meta charset="utf-8"><output></output>
<iframe src="%(page)s" style="width: %(width)dpx; height: 900px; border: 0; color-scheme: %(scheme)s"></iframe>
<script>
onload = () => {
  const view = frames[0], page = view.document, selectAll = selector => [...page.querySelectorAll(selector)];
  const getLuminance = color => color.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0);
  const getBackgroundLuminance = element => {
    const color = view.getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? getBackgroundLuminance(element.parentElement) : getLuminance(color);
  };
  const getContrast = element => {
    const pair = [getLuminance(view.getComputedStyle(element).color) + 0.05, getBackgroundLuminance(element) + 0.05];
    return Math.max(...pair) / Math.min(...pair);
  };
  document.querySelector("output").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set(selectAll("body *").map(element => element.localName))],
    handlers: selectAll("*").flatMap(element => element.getAttributeNames()).filter(name => name.startsWith("on")),
    external: selectAll("[src], [href]").map(element => element.getAttribute("src") || element.getAttribute("href"))
      .filter(address => !address.startsWith("data:") && !page.getElementById(address.slice(1))),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    dark: getBackgroundLuminance(page.body) < 0.5,
    contrast: Math.min(...selectAll("body *").filter(element => element.textContent.trim()).map(getContrast)),
    rows: selectAll("tbody th").map(cell => cell.innerText),
    bars: selectAll(".bar").map(bar => bar.getBoundingClientRect().width),
    images: selectAll("img").map(image => image.naturalWidth),
  });
};
</script>
"""


def inspect_page(page, width=1280, scheme="light"):
    """Return the state of `page`. Assert no external resource, no horizontal scrolling and enough contrast."""
    install_missing_packages({"chromium": "chromium"})
    harness = page.with_name("harness.html")
    harness.write_text(HARNESS % {"page": page.name, "width": width, "scheme": scheme})
    # Chromium's sandbox does not start as root.
    options = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
    ]
    profile = f"--user-data-dir={page.with_name('profile')}"
    dump = subprocess.check_output(
        ["chromium", *options, profile, "--dump-dom", harness.as_uri()], timeout=300
    )
    page_state = json.loads(
        html.unescape(re.search("<output>(.*?)</output>", dump.decode(), re.DOTALL).group(1))
    )
    assert (page_state["external"], page_state["handlers"], page_state["overflow"]) == ([], [], 0)
    assert page_state["dark"] == (scheme == "dark")
    assert page_state["contrast"] >= 4.5
    return page_state
