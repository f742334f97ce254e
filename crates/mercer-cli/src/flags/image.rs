//! The value of `--image`.

use mercer::ImageShape;

pub fn parse_image_shape(text: &str) -> Result<ImageShape, &'static str> {
    let side = |text: &str| text.parse::<u16>().ok().filter(|&side| side > 0).map(usize::from);
    match text.split(['x', '×']).map(side).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[height, width]) => Ok(ImageShape::new(height, width, 1)),
        Some(&[height, width, channels @ (1 | 3)]) => Ok(ImageShape::new(height, width, channels)),
        _ => Err("it must be a height and a width, such as 28x28, or 32x32x3 for color"),
    }
}
