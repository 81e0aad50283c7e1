import typer

from components.errors import UserError
from components.training.config import named_weights
from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def pack(overrides: Overrides = None) -> None:
    """Upload the workspace for a RayJob.

    Pushes the data, uploads the code and parameters, and prints the working_dir.
    """
    from pipeline.params import section_of

    workspace, params = open_workspace(overrides)
    if unused := [each for each in overrides or [] if section_of(each) != "cluster"]:
        raise UserError(f"pack uploads params.yaml as it is, so --set {unused[0]} would be lost. Edit the file.")
    if (init := named_weights(params.train.init)) and not init.startswith("models:/"):
        raise UserError(f"A pack does not hold the file of train.init, {init}. Name a models:/ address.")
    from pipeline.cluster.packing import job_folder, upload
    from pipeline.cluster.storage import open_storage

    storage = open_storage(workspace.root, params.cluster)
    with job_folder(workspace) as folder:
        print(upload(storage, folder))
