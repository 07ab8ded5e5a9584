import cv2
import numpy as np
import pytest

from bovw import ImageIndex


def enlarged(scene):
    return cv2.resize(scene, (300, 240), interpolation=cv2.INTER_CUBIC)


def stamped(scene, minute=32):
    pixels = enlarged(scene)
    pixels[-30:, 70:] = 0
    return cv2.putText(pixels, f"2021/07/14 09:{minute}", (75, 232), 0, 0.7, 255, 2, cv2.LINE_AA)


def framed(scene, frame):
    pixels = enlarged(frame)
    pixels[24:-24, 30:-30] = enlarged(scene)[24:-24, 30:-30]
    return pixels


def verified(index, query):
    return {match.id for match in index.search([query])[0] if match.verified}


@pytest.mark.parametrize("kind", ["stamp", "frame", "watermark"])
def test_an_overlay_neither_verifies_nor_outranks_a_true_match(scenes, kind):
    def overlaid(scene, number):
        if kind == "watermark":
            pixels = enlarged(scene)
            pixels[108:134, 40:260] = 0
            return cv2.putText(pixels, "PROOF 2021 K&M", (45, 129), 0, 0.75, 255, 2, cv2.LINE_AA)
        return stamped(scene, 10 + 7 * number) if kind == "stamp" else framed(scene, scenes[11])

    weak_view = np.ascontiguousarray(np.rot90(scenes[5][50:120, 60:140]))
    index = ImageIndex().fit([*map(overlaid, scenes[:4], range(4)), weak_view])
    assert verified(index, overlaid(scenes[4], 4)) == set()
    assert verified(index, overlaid(scenes[2], 5)) == {2}
    for shortlist in (20, 0):
        assert index.set_params(shortlist=shortlist).search([overlaid(scenes[5], 6)])[0][0].id == 4


def test_a_fixed_camera_matches_its_own_frames_and_no_other_camera(scenes):
    def shot(camera, number):
        pixels, left = scenes[camera].copy(), 30 + 12 * number
        pixels[30:130, left : left + 90] = scenes[2 + 4 * camera + number][:100, :90]  # a passer-by
        return stamped(pixels, 10 + number)

    shots = [shot(camera, number) for camera in (0, 1) for number in range(3)]
    assert verified(ImageIndex().fit(shots[:3]), shot(0, 3)) == {0, 1, 2}
    assert verified(ImageIndex().fit(shots), shot(1, 3)) == {3, 4, 5}


def test_a_thin_part_on_a_plain_table_is_no_overlay(scenes):
    def shot(number):
        pixels = np.full((240, 300), 128, np.uint8)
        pixels[108:132, 20:280] = enlarged(scenes[0])[:24, :260]
        pixels[108:132, 20:100] = scenes[number][:24, :80]
        return pixels

    assert verified(ImageIndex().fit([shot(1), shot(2), shot(3), scenes[9]]), shot(4)) == {0, 1, 2}


def test_copies_of_a_picture_with_an_empty_middle_are_found(scenes):
    ring = framed(np.zeros_like(scenes[0]), scenes[0])
    assert verified(ImageIndex().fit([ring, ring, ring, scenes[1]]), ring) == {0, 1, 2}
