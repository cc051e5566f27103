"""PDF and Word files, written by libraries other than those that read them."""

import io

import docx
from fpdf import FPDF
from PIL import Image

PICTURE = object()


def pdf(*pages, password=None):
    made = FPDF()
    made.set_font("helvetica")
    if password is not None:
        made.set_encryption(owner_password="owner", user_password=password)
    for page in pages:
        made.add_page()
        if page is PICTURE:
            made.image(Image.new("L", (8, 8)))
        else:
            made.multi_cell(0, text=page)
    return bytes(made.output())


def word(*blocks):
    """A block is a paragraph, a heading as (level, words), or a table as a list of rows."""
    made, data = docx.Document(), io.BytesIO()
    for block in blocks:
        if block is PICTURE:
            Image.new("L", (8, 8)).save(picture := io.BytesIO(), "png")
            made.add_picture(picture)
        elif isinstance(block, tuple):
            made.add_heading(block[1], block[0])
        elif isinstance(block, list):
            table = made.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        else:
            made.add_paragraph(block)
    made.save(data)
    return data.getvalue()
