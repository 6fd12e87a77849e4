# The public names. `__init__.py` reads this list, and so does mypy.

from .documents.document import Document as Document
from .documents.parser import parse_document as parse_document
from .events import enrich_events as enrich_events
from .explanations import explain as explain
from .formats.options import FileOptions as FileOptions
from .formats.parquet.types import without_views as without_views
from .formats.source import Source as Source
from .frames import Frame as Frame
from .frames import FrameChanges as FrameChanges
from .frames import enrich_frame as enrich_frame
from .limits import Limits as Limits
from .matching.version_table import VersionTable as VersionTable
from .plan import Plan as Plan
from .plan import compile_plan as compile_plan
from .plan import enrich_block as enrich_block
from .runner.runner import Runner as Runner
from .runner.specs import make_run_spec as make_run_spec
from .tables.build import from_file as from_file
from .tables.specs import ImportSpec as ImportSpec
from .tables.table import Table as Table
from .tables.table import open_table as open_table
from .tables.table import write_table as write_table
from .tables.transfer import read_table_stream as read_table_stream
