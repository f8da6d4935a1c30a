"""report.html: one module works out each section, and workflow/report/ lays it out."""
