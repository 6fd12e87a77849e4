"""The lines with which other tools read a lookup's address."""

from typing import NamedTuple

_BEARER = "Bearer TOKEN"


class Recipe(NamedTuple):
    tool: str
    hint: str
    lines: str


def recipes_for(url: str, needs_token: bool) -> list[Recipe]:
    """Each reads every cell as text where the tool allows, so that 007 is still 007."""

    def with_token(text: str) -> str:
        return text if needs_token else ""

    headers = with_token(f', [Headers = [Authorization = "{_BEARER}"]]')
    excel = (
        f'Table.PromoteHeaders(Csv.Document(Web.Contents("{url}"{headers}), '
        '[Delimiter = ",", Encoding = 65001, QuoteStyle = QuoteStyle.Csv]))'
    )
    sheets = Recipe("Google Sheets", "Sheets can send no token, so it needs a read link.", "")
    if not needs_token:
        hint = "Google must be able to reach this site. Sheets reads 007 as a number."
        sheets = Recipe(sheets.tool, hint, f'=IMPORTDATA("{url}")')
    options = with_token(f', storage_options={{"Authorization": "{_BEARER}"}}')
    pandas = (
        "import pandas as pd\n"
        f'table = pd.read_csv("{url}", dtype=str, keep_default_na=False{options})'
    )
    secret = with_token(
        f"CREATE SECRET (TYPE http, SCOPE '{url.partition('/api/')[0]}/api/', "
        f"EXTRA_HTTP_HEADERS MAP {{'Authorization': '{_BEARER}'}});\n"
    )
    duckdb = f"{secret}SELECT * FROM read_csv('{url}', header = true, all_varchar = true);"
    header = with_token(f' -H "Authorization: {_BEARER}"')
    return [
        Recipe(
            "Excel",
            "Choose Data, Get Data, From Other Sources, Blank Query, and paste this into the "
            "Advanced Editor. If asked how to sign in, choose Anonymous. Refresh All updates it.",
            excel,
        ),
        sheets,
        Recipe("pandas", "", pandas),
        Recipe("DuckDB", "", duckdb),
        Recipe("curl", "", f"curl -f{header} -o table.csv {url}"),
    ]
