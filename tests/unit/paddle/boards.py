from tests.unit.recipes.boards import JETPACK, create_board_facts

JETPACK_ALIASES = {"5.0.2": "5.0", "5.1.1": "5.1", "5.1.2": "5.1"}


def create_jetson_facts(jetpack):
    return {**JETPACK[JETPACK_ALIASES.get(jetpack, jetpack)], "jetpack": jetpack}


def create_rk3399_facts(ubuntu):
    return {**create_board_facts(ubuntu), "jetpack": None}
