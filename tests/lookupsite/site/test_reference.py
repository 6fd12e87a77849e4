def test_the_api_reference_leads_to_where_tokens_are_made(pages, cast):
    assert pages.url("tenants:tokens") in pages(cast.viewer).get("/api/docs/").text
    assert "/sign-in/?next=/api/docs/" in pages().get("/api/docs/").text
