"""Where the pipeline's stages run: in threads, as Prefect tasks, or on Dask."""
