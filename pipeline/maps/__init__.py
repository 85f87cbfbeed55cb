"""Map files, their legends and previews, and tallies of their true ground area."""
