import toys

MARKUP = "</script><script>window.hit=1</script><img src=x onerror=window.hit=1> $\\frac$"


def test_the_report_in_a_browser(page, run, write, tmp_path):
    systems, reference = toys.noisy_systems(130, noise=[0.1, 0.1, 0.2])
    source = list(reference)
    source[70] += " %s"
    for lines in [source, *systems.values()]:
        lines[3] += MARKUP
    names = ["<b>one<i>", "$two$", "三"]
    files = [f"{name}={write(key, lines)}" for name, (key, lines) in zip(names, systems.items(), strict=True)]
    inputs = ["--source", write("source", source), "--ref", write("reference", reference)]
    output = run(
        "combine", *files, *inputs, "--to", "en", "--method", "network", "--report", "r.html"
    ).stdout.splitlines()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())

    first = page.locator("#queue li").first
    assert "Line 71" in first.inner_text() and "placeholders" in first.inner_text()
    assert page.locator("#queue li").count() == 50
    assert all(name in page.inner_text("#scores") and name in page.text_content("svg") for name in names)
    first.locator("summary").click()
    assert output[70].split()[0] in first.locator(".network svg").text_content()
    page.select_option("#order", "line")
    assert page.locator(".output").all_text_contents() == output[:50]
    page.click("#next")
    assert page.locator(".output").first.text_content() == output[50]
    page.fill("#search", "onerror")
    assert page.locator(".output").all_text_contents() == [output[3]] and MARKUP in output[3]
    assert page.evaluate("window.hit") is None and not problems
