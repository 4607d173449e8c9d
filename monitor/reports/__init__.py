"""The monthly return of a camera, as HTML and as CSV."""
