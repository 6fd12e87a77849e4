def test_the_api_reference_leads_to_where_tokens_are_made(pages, cast):
    assert pages.url("tenants:tokens") in pages(cast.viewer).get("/api/docs/").text
    assert "/sign-in/?next=/api/docs/" in pages().get("/api/docs/").text


def test_an_upload_is_accepted_as_the_api_reference_fills_it_in(page, live):
    page.goto(f"{live.server.address}/api/docs/")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(live.site.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").click()
    route = page.locator("#operations-lookups-lookups_create")
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_label("Request content type").select_option("multipart/form-data")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"k,v\na,1\n"}
    route.locator("input[type=file]").set_input_files(file)
    route.locator("[data-property-name=name] input").fill("Codes")
    route.locator("[data-property-name=key] input").fill("k")
    with page.expect_response("**/api/v1/lookups/") as answer:
        route.get_by_role("button", name="Execute").click()
    assert answer.value.ok, answer.value.text()
    assert live.site.wait(f"lookups/{answer.value.json()['id']}/")["rows"] == 1
