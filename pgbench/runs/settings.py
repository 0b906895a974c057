"""From an algorithm's name and a user's overrides to validated settings."""

from collections.abc import Collection, Mapping

from pgbench.algorithms.registry import ALGORITHMS, normalize_algorithm_name
from pgbench.core.settings import BUILTIN_COMPONENTS, Settings
from pgbench.errors import InputError, make_unknown_name_error
from pgbench.plugins import signatures
from pgbench.plugins.signatures import PLUGIN_KINDS, POLICY_KINDS
from pgbench.utils.scope import refuse_unsupported_feature

SETTING_SYNONYMS = {
    "learning_rate": ("lr", "alpha", "step_size", "stepsize", "pi_lr", "actor_lr", "policy_lr"),
    "value_learning_rate": ("vf_lr", "critic_lr", "value_lr"),
    "horizon": ("n_steps", "num_steps", "nsteps", "steps_per_epoch", "rollout_length"),
    "actors": ("n_envs", "num_envs", "envs"),
    "epochs": ("n_epochs", "update_epochs", "num_epochs", "noptepochs"),
    "minibatch": ("batch_size", "minibatch_size", "mini_batch_size"),
    "epsilon": ("clip_range", "clip_coef", "clip_ratio", "clip_param", "clip", "eps_clip"),
    "gamma": ("discount", "discount_factor"),
    "gae_lambda": ("lam", "lambda"),
    "entropy_coefficient": ("ent_coef", "entropy_coef", "entropy_coeff"),
    "value_coefficient": ("vf_coef", "vf_loss_coeff"),
    "max_gradient_norm": ("max_grad_norm", "grad_clip"),
    "value_clip_range": ("clip_range_vf", "clip_vloss", "vf_clip_param"),
    "max_kl": ("delta", "target_kl"),
    "early_stop_kl": ("target_kl",),
    "hidden": ("net_arch", "hidden_sizes", "layers"),
    "anneal": ("anneal_lr", "lr_schedule"),
    "initial_log_std": ("log_std_init",),
    "standardise_advantages": ("normalize_advantage", "normalize_advantages", "norm_adv"),
    "normalise_observations": ("norm_obs", "normalize_obs"),
    "evaluation_interval": ("eval_freq", "eval_interval", "eval_every"),
    "evaluation_episodes": ("n_eval_episodes", "eval_episodes"),
    "scale_rewards": ("norm_reward", "normalize_reward"),
}
"""The names that other libraries use for a setting. They are suggestions in errors, not aliases."""


def get_setting_names(algorithm: str, overrides: Mapping[str, object]) -> set[str]:
    """Return the settings that have an effect, given the plug-ins that `overrides` names."""
    plugins = signatures.find_plugins(overrides)
    fields = signatures.build_settings_model(algorithm, plugins).model_fields
    kinds = PLUGIN_KINDS.keys() - BUILTIN_COMPONENTS.keys()
    return {*fields, *kinds} - signatures.find_unused_settings(plugins).keys()


def resolve_settings(algorithm: str, overrides: Mapping[str, object]) -> Settings:
    """Return the algorithm's defaults with `overrides` applied and validated."""
    plugins = signatures.find_plugins(overrides)
    model = signatures.build_settings_model(algorithm, plugins)
    values = {
        name: value
        for name, value in overrides.items()
        if name not in PLUGIN_KINDS or value is not None
    }
    for name, value in values.items():
        if name not in model.model_fields:
            refuse_unsupported_feature(f"{name}={value}")
            names = [*model.model_fields, *PLUGIN_KINDS]
            raise make_unknown_setting_error(f"{algorithm} setting", name, names)
    settings = model.parse(signatures.get_plugin_defaults(algorithm, plugins) | values)
    for name, plugin in signatures.find_unused_settings(plugins).items():
        if name in values and getattr(settings, name) != model.model_fields[name].default:
            raise InputError(f"{name!r} would have no effect, because {plugin} does not take it")
    if "evaluation_episodes" in settings.to_key() and not settings.evaluation_interval:
        raise InputError("'evaluation_episodes' would have no effect without evaluation_interval")
    return settings


def make_unknown_setting_error(kind: str, name: str, valid_names: Collection[str]) -> InputError:
    """Suggest the setting that `name` means in other libraries, or else the closest spelling."""
    meanings = [n for n, synonyms in SETTING_SYNONYMS.items() if str(name).lower() in synonyms]
    if valid_meanings := [meaning for meaning in meanings if meaning in valid_names]:
        return InputError(f"unknown {kind} {name!r}; pgbench calls it {valid_meanings[0]!r}")
    for setting in (name, *meanings):
        if owners := [n for n, a in ALGORITHMS.items() if setting in a.settings_class.model_fields]:
            return InputError(
                f"unknown {kind} {name!r}; {setting!r} is a setting of {', '.join(owners)}"
            )
    return make_unknown_name_error(kind, name, valid_names)


def resolve_acting_settings(algorithm: str, stored_settings: Mapping[str, object]) -> Settings:
    """Return a stored run's settings without the plug-ins for learning, which may be gone."""
    plugins = signatures.find_plugins({kind: stored_settings.get(kind) for kind in POLICY_KINDS})
    model = signatures.build_settings_model(normalize_algorithm_name(algorithm), plugins)
    # Acting does not read the update's settings, which a plug-in may have given other types.
    ignored_names = model.expand_key({}).keys() & signatures.REPLACED_SETTINGS["step_rule"]
    values = model.expand_key({n: v for n, v in stored_settings.items() if n not in ignored_names})
    return model.parse({name: values[name] for name in model.model_fields if name in values})
