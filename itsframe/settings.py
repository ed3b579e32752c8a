"""The settings that every run has."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from itsframe.records import Options, Search

Metric = Literal["accuracy", "balanced_accuracy", "f1_macro", "auroc", "auprc", "log_loss", "brier"]
LOWER_IS_BETTER = "log_loss", "brier"
CONVERGED_STEPS = 1000  # without a better epoch; a small set's epochs are too short to tell
Goal = Literal["auto", "accuracy", "balanced_accuracy", "f1"]


class Settings(Options):
    """What every run has, whatever its model."""

    seed: int = Field(
        0, ge=0, lt=2**63, description="Seeds the split, the weights and the batches."
    )
    epochs: int = Field(200, ge=1, description="Most passes over the training split.")
    batch_size: Annotated[int, Search(choices=(16, 32, 64, 128))] = Field(
        32, ge=1, le=2**31, description="Series in each training step."
    )
    learning_rate: Annotated[float, Search(2e-4, 1e-2, log=True)] = Field(
        1e-3, gt=0, description="Adam's step size."
    )
    weight_decay: Annotated[float, Search(1e-6, 1e-2, log=True)] = Field(
        1e-5, ge=0, description="Adam's L2 penalty."
    )
    averaging: float = Field(
        4.0, ge=0, description="Epochs that the moving average of the weights spans; 0 is off."
    )
    monitor: Metric = Field("brier", description="Validation metric that picks the best epoch.")
    patience: int = Field(40, ge=1, description="Epochs without a better one before stopping.")
    tolerance: float = Field(
        0.0, ge=0, description="With --monitor brier or log_loss, stop once it is below this."
    )
    converge_within: int | None = Field(
        None,
        ge=1,
        le=10**12,
        description="Given a validation split, take up to so many batches in place of --epochs, "
        f"with a patience of at least {CONVERGED_STEPS:,} batches. A run that needs more is marked "
        "as capped.",
    )
    truncation: Annotated[int, Field(ge=1)] | Literal["adaptive"] | None = Field(
        None,
        description="For a sweep: backpropagate through so many steps, or through as few as "
        "--truncation-bias allows.",
    )
    truncation_bias: float = Field(
        0.1, gt=0, lt=1, description="The share of the gradient that 'adaptive' may leave out."
    )
    truncation_stride: int = Field(
        64, ge=1, description="Steps between the points at which a truncated sweep classifies."
    )
    positive: Annotated[str, BeforeValidator(str)] | None = Field(
        None, description="The class to detect. Default: of two, 1, true or yes; else the later."
    )
    threshold: Goal | Annotated[float, Field(ge=0, le=1)] = Field(
        "auto",
        description="The positive class's least probability, or a score to choose it by on "
        "validation data. auto: balanced_accuracy if a class has under 35% of the series, else "
        "0.5.",
    )
    max_channels: int = Field(256, ge=1, description="Past this, only the commonest are used.")
    device: str = Field("auto", description="auto, cpu, cuda, cuda:N or mps.")
    threads: int = Field(1, ge=1, le=1024, description="CPU threads for torch.")
    table_megabytes: int = Field(
        768, ge=0, description="Memory that precomputed tables may take, in all."
    )
