"""Convert between the schema's flat records and the domain's values, one field at a time."""

from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.experiment.scene import DatasetSpec
from lossexplorer.experiment.settings import Settings
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io import schema
from lossexplorer.lessons.lesson import LessonTask, MultipleChoiceQuestion, NumericQuestion


def decode_view_options(record: schema.ViewRecord) -> ViewOptions:
    return ViewOptions(
        active_tab=record.tab,
        is_playing=record.playing,
        compared_losses=record.compared,
        selected_class=record.label,
        primary_card=record.big,
        hidden_cards=record.hidden,
        split_fractions=record.split,
        plotted_losses=record.curves,
        uses_bold_curves=record.bold,
        uses_bits=record.bits,
        shows_gradient_magnitudes=record.pulls,
        chord_margins=record.chord,
        uses_polar_slice=record.polar,
        shows_log_loss_stability=record.three_ways,
        uses_test_split=record.on_test,
        shows_bayes_boundary=record.truth,
        shows_resampled_fits=record.other_samples,
        shows_gradient_curve=record.pull_curve,
        shows_hidden_space=record.learnt_space,
        positive_probability=record.share,
        threshold=record.threshold,
        false_negative_cost=record.miss_cost,
        varied_penalty=record.penalty,
    )


def encode_view_options(options: ViewOptions) -> schema.ViewRecord:
    return schema.ViewRecord(
        tab=options.active_tab,
        playing=options.is_playing,
        compared=options.compared_losses,
        label=options.selected_class,
        big=options.primary_card,
        hidden=options.hidden_cards,
        split=options.split_fractions,
        curves=options.plotted_losses,
        bold=options.uses_bold_curves,
        bits=options.uses_bits,
        pulls=options.shows_gradient_magnitudes,
        chord=options.chord_margins,
        polar=options.uses_polar_slice,
        three_ways=options.shows_log_loss_stability,
        on_test=options.uses_test_split,
        truth=options.shows_bayes_boundary,
        other_samples=options.shows_resampled_fits,
        pull_curve=options.shows_gradient_curve,
        learnt_space=options.shows_hidden_space,
        share=options.positive_probability,
        threshold=options.threshold,
        miss_cost=options.false_negative_cost,
        penalty=options.varied_penalty,
    )


def decode_settings(record: schema.SettingsRecord) -> Settings:
    return Settings(
        loss=record.loss,
        gamma=record.gamma,
        smoothing=record.smoothing,
        features=record.features,
        hidden=record.hidden,
        activation=record.activation,
        optimizer=record.optimizer,
        rate=record.rate,
        batch=record.batch,
        steps=record.steps,
        seed=record.seed,
        l2=record.l2,
        l1=record.l1,
        bias=record.bias,
        class_weight=record.class_weight,
    )


def encode_settings(settings: Settings) -> schema.SettingsRecord:
    return schema.SettingsRecord(
        loss=settings.loss,
        gamma=settings.gamma,
        smoothing=settings.smoothing,
        features=settings.features,
        hidden=settings.hidden,
        activation=settings.activation,
        optimizer=settings.optimizer,
        rate=settings.rate,
        batch=settings.batch,
        steps=settings.steps,
        seed=settings.seed,
        l2=settings.l2,
        l1=settings.l1,
        bias=settings.bias,
        class_weight=settings.class_weight,
    )


def decode_scaler(record: schema.UnitsRecord) -> StandardScaler:
    return StandardScaler(
        shift=record.shift,
        scale=record.scale,
        center=record.centre,
        half_extent=record.reach,
    )


def encode_scaler(scaler: StandardScaler) -> schema.UnitsRecord:
    return schema.UnitsRecord(
        shift=scaler.shift,
        scale=scaler.scale,
        centre=scaler.center,
        reach=scaler.half_extent,
    )


def decode_dataset_spec(record: schema.RecipeRecord) -> DatasetSpec:
    return DatasetSpec(
        name=record.name,
        size=record.size,
        noise=record.noise,
        seed=record.seed,
        label_noise=record.label_noise,
    )


def encode_dataset_spec(spec: DatasetSpec) -> schema.RecipeRecord:
    return schema.RecipeRecord(
        name=spec.name,
        size=spec.size,
        noise=spec.noise,
        seed=spec.seed,
        label_noise=spec.label_noise,
    )


def decode_task(record: schema.TaskRecord) -> LessonTask:
    return LessonTask(
        quantity=record.quantity,
        upper_bound=record.at_most,
        lower_bound=record.at_least,
        tolerance=record.within,
        allowed_tools=record.tools,
    )


def encode_task(task: LessonTask) -> schema.TaskRecord:
    return schema.TaskRecord(
        quantity=task.quantity,
        at_most=task.upper_bound,
        at_least=task.lower_bound,
        within=task.tolerance,
        tools=task.allowed_tools,
    )


def decode_multiple_choice(record: schema.MultipleChoiceRecord) -> MultipleChoiceQuestion:
    return MultipleChoiceQuestion(
        choices=record.choices,
        correct_answer=record.right,
    )


def encode_multiple_choice(question: MultipleChoiceQuestion) -> schema.MultipleChoiceRecord:
    return schema.MultipleChoiceRecord(
        choices=question.choices,
        right=question.correct_answer,
    )


def decode_numeric(record: schema.NumericRecord) -> NumericQuestion:
    return NumericQuestion(
        correct_answer=record.right,
        tolerance=record.within,
    )


def encode_numeric(question: NumericQuestion) -> schema.NumericRecord:
    return schema.NumericRecord(
        right=question.correct_answer,
        within=question.tolerance,
    )
