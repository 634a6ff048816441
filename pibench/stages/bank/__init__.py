"""From PDFs to chunks, and from chunks to a draft bank of questions."""
