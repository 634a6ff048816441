"""From a PDF to its headings, paragraphs and tables, in reading order."""

from pibench.pdf.document import UNREADABLE, Block, Parsed, doi_in
from pibench.pdf.parse import is_references, parse

__all__ = ["UNREADABLE", "Block", "Parsed", "doi_in", "is_references", "parse"]
