"""The images' measures that the table shows as columns."""

import numpy as np
import pandas as pd

from corregen.checks.evidence.shared import CheckEvidence
from corregen.rows.table import Rows

IMAGE_COLUMNS = ["width", "height", "sharpness", "brightness"]


def image_columns(rows: Rows) -> pd.DataFrame:
    """They are null for a row whose image is not at hand. Brightness runs from 0 to 1."""
    evidence = CheckEvidence(rows)
    columns = {
        "width": pd.arrays.IntegerArray(evidence.measures["width"].astype(np.int32), ~evidence.has_pixels),
        "height": pd.arrays.IntegerArray(evidence.measures["height"].astype(np.int32), ~evidence.has_pixels),
        "sharpness": evidence.measure("sharpness"),
        "brightness": evidence.measure("brightness") / np.float32(255),
    }
    return pd.DataFrame(columns, rows.table.index)
